use std::{future::pending, time::Duration};

use a2ax_fleet::{Chain, ChainSyntax, Error, Fleet, Step};
use a2ax_testkit::{Fault, Harness, Script};
use proptest::{prelude::*, test_runner::RngSeed};
use tokio::time::{Instant, sleep};

fn team<const N: usize>(scripts: [Script; N]) -> (Fleet, [Harness; N]) {
    let agents = scripts.map(|script| script.in_process().unwrap());
    let fleet = Fleet::builder().build().unwrap();
    ('a'..).zip(&agents).for_each(|(name, agent)| fleet.add(&name.to_string(), agent.client_builder()).unwrap());
    (fleet, agents)
}

fn slow(seconds: u64) -> Script {
    Script::new().sleep(Duration::from_secs(seconds)).chunk(seconds.to_string())
}

#[tokio::test(start_paused = true)]
async fn a_broadcast_runs_at_once_and_keeps_what_came_in_time() {
    let (fleet, agents) = team([slow(9), Script::new().fail("no"), slow(8), slow(99), Script::echo()]);
    agents[4].inject(Fault::unreachable().always());
    let began = Instant::now();
    let turns = fleet.broadcast(&["a", "b", "c", "d", "e"], "go", sleep(Duration::from_secs(10)), |_, _| ()).await;

    assert_eq!(began.elapsed().as_secs(), 10);
    assert_eq!(
        Vec::from_iter(turns.iter().map(|turn| turn.answer())),
        [Some("9".into()), None, Some("8".into()), None, None]
    );
    assert!(matches!(turns[3].result, Err(Error::StoppedWaiting)) && turns[3].task_id.is_some());
    assert!(matches!(turns[4].result, Err(Error::Call(_))));
}

#[tokio::test(start_paused = true)]
async fn a_chain_calls_each_step_once_and_an_answer_stays_text() {
    let first = Script::new().sleep(Duration::from_secs(60)).chunk("{previous} | \"x\"");
    let (fleet, agents) = team([first, Script::new().quote(""), Script::new().quote("")]);
    let chain = "a go | b '<{previous}>' | c".parse().unwrap();
    let end = fleet.chain(&chain, String::new(), pending(), |_, _| ()).await.unwrap();

    assert_eq!(end.turn.answer().unwrap(), "<{previous} | \"x\">");
    assert_eq!(agents.each_ref().map(Harness::messages_received), [1, 1, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_chain_stops_at_a_step_without_an_answer() {
    for stopping in [Script::new().chunk("half").fail("no"), Script::new().ask("which?")] {
        let (fleet, agents) = team([slow(1), stopping, Script::echo()]);
        let run = async |text: &str| fleet.chain(&text.parse().unwrap(), String::new(), pending(), |_, _| ()).await;
        assert!(matches!(run("a go | nobody").await, Err(Error::UnknownAgent(_))));
        let end = run("a go | b | c").await.unwrap();
        assert_eq!((end.step, &*end.previous, end.turn.answer()), (1, "1", None));
        assert_eq!(agents.each_ref().map(Harness::messages_received), [1, 1, 0]);
    }
}

#[test]
fn chains_are_read_as_people_type_them() {
    let read =
        |text: &str| text.parse::<Chain>().map(|chain| Vec::from_iter(chain.steps.into_iter().map(|step| step.text)));
    assert_eq!(
        read(r#"a "x | \"y\" C:\dir"|b don't stop | c 'say "hi"'"#).unwrap(),
        [r#"x | "y" C:\dir"#, "don't stop", r#"say "hi""#]
    );
    assert_eq!(read("a x\r\n | b").unwrap(), ["x", "{previous}"]);
    assert_eq!(read("a x | b \"open"), Err(ChainSyntax::OpenQuote(2)));
    assert_eq!(read("a x || b"), Err(ChainSyntax::NoAgent(2)));
    assert_eq!(read(" "), Err(ChainSyntax::NoAgent(1)));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_rest_of_a_chain_reads_back_as_it_was(steps in prop::collection::vec((r#"[a |"'\\]{1,4}"#, r#"[a |"'\\\n]{0,8}"#), 1..4)) {
        let chain = Chain { steps: steps.into_iter().map(|(agent, text)| Step { agent, text }).collect() };
        prop_assert_eq!(chain.to_string().parse(), Ok(chain));
    }
}
