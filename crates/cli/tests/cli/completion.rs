//! What Tab offers.

use std::path::Path;

use crate::support::{BINARY, a2ax, command, home, run};

/// Loads the script, and calls its function as readline does. The arguments are the words.
const PRESS_TAB: &str = r#"
eval "$(a2ax completion bash)"
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
[[ $(complete -p a2ax) =~ -F\ ([^ ]+) ]]
"${BASH_REMATCH[1]}" a2ax "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
echo "${COMPREPLY[*]}"
"#;

async fn offered_in_bash(line: &str) -> String {
    let folder = Path::new(BINARY).parent().unwrap().display();
    let path = format!("{folder}:{}", std::env::var("PATH").unwrap());
    let mut bash = command("bash");
    bash.env("PATH", path).current_dir(home()).args(["-c", PRESS_TAB, "bash"]).args(line.split(' '));
    run(&mut bash, b"").await.exits(0).stdout.trim().to_owned()
}

async fn register(names: &[&str]) {
    let agent = crate::stub::Stub::answering(crate::stub::done("x")).await;
    for name in names {
        a2ax(&["agent", "add", name, &agent.url]).await.exits(0);
    }
}

#[tokio::test]
async fn bash_offers_each_flag_s_values() {
    register(&["scout", "scribe", "worker"]).await;
    std::fs::write(home().join("report.pdf"), "").unwrap();
    // bash also splits words at `:` and `=`.
    let cases = [
        ("a2ax se", "send serve"),
        ("a2ax send --overr", "--override-host"),
        ("a2ax send -p ", "jsonrpc rest grpc"),
        ("a2ax send --protocol = g", "grpc"),
        ("a2ax task -u 127.0.0.1 : 9999 list --status c", "completed canceled"),
        ("a2ax task get --a2a-version ", "1.0 0.3"),
        ("a2ax send -a ", "scout scribe worker"),
        ("a2ax -a w", "worker"),
        ("a2ax -a worker task li", "list"),
        ("a2ax broadcast --agents worker,sc", "worker,scout worker,scribe"),
        ("a2ax agent remove w", "worker"),
        ("a2ax card -o j", "json jsonl"),
        ("a2ax codegen --lang r", "rust"),
        ("a2ax config set r", "retries"),
        ("a2ax send --file rep", "report.pdf"),
        ("a2ax send --bearer ", ""),
    ];
    for (line, offered) in cases {
        assert_eq!(offered_in_bash(line).await, offered, "{line}");
    }
}

/// These shells are not run here. Each is answered as its script asks.
#[tokio::test]
async fn the_other_shells_get_the_same_values() {
    register(&["scout"]).await;
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        assert!(a2ax(&["completion", shell]).await.exits(0).stdout.contains("A2AX_COMPLETE"));
        let mut asking = command(BINARY);
        asking.env("A2AX_COMPLETE", shell).env("_CLAP_COMPLETE_INDEX", "3").args(["--", "a2ax", "send", "-a", ""]);
        assert_eq!(run(&mut asking, b"").await.exits(0).stdout.trim(), "scout", "{shell}");
    }
}
