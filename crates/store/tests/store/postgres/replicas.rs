//! Several servers on one database.

use super::*;

async fn two(url: &str) -> [Arc<Postgres>; 2] {
    [replica(url).await, replica(url).await]
}

async fn follows_the_other(a: Arc<Postgres>, b: Arc<Postgres>) {
    let task = start(&*a, "t").await;
    let (_, mut cursor) = Cursor::open(b, &task).await.unwrap().unwrap();
    for seq in 2..20 {
        add(&*a, &task, seq, vec![chunk(&seq.to_string())], Lease::Hold).await;
        assert_eq!(cursor.next().await, Ok(chunk(&seq.to_string())));
    }
    add(&*a, &task, 20, vec![status(InputRequired)], Lease::Release).await;
    assert_eq!(cursor.next().await, Ok(status(InputRequired)));
    add(&*a, &task, 21, vec![status(Canceled)], Lease::Release).await;
    assert_eq!(cursor.next().await, Ok(status(Canceled)));
    a.purge(Some(Timestamp::MAX), second(0)).await.unwrap();
    assert_eq!(cursor.next().await, Err(Error::Gone));
}

#[tokio::test]
async fn a_reader_follows_another_replica_by_notification() {
    let cluster = Cluster::start().await;
    let [a, b] = two(&cluster.url()).await;
    let listening = "SELECT count(*) FROM a2ax.replicas WHERE listening";
    eventually(async || (cluster.number(listening).await == 2).then_some(())).await;
    follows_the_other(a, b).await;
}

#[tokio::test]
async fn a_reader_follows_another_replica_through_pgbouncer() {
    let mut cluster = Cluster::start().await;
    let [a, b] = two(&cluster.bounce().await).await;
    follows_the_other(a, b).await;
}

#[tokio::test]
async fn requests_that_land_on_two_replicas_at_once_make_one_task_each() {
    let cluster = Cluster::start().await;
    let [a, b] = two(&cluster.url()).await;
    let send = |store: &Arc<Postgres>, side, n: u8| {
        let (store, first) =
            (store.clone(), opening(&alice().task(format!("{side}{n}")), "c", status(Working), Lease::Hold));
        async move { store.append(remembered(n, first)).await.unwrap() }
    };
    for round in [0..60, 60..120, 120..180, 180..240] {
        // In opposite orders, which is how two groups would deadlock.
        let (on_a, on_b) = (round.clone().map(|n| send(&a, 'a', n)), round.clone().rev().map(|n| send(&b, 'b', n)));
        let (on_a, on_b) = tokio::join!(join_all(on_a), join_all(on_b));
        for (n, pair) in round.zip(on_a.into_iter().zip(on_b.into_iter().rev())) {
            let repeated = |side| Appended::Duplicate(format!("{side}{n}").into());
            assert!(pair == (committed(2), repeated('a')) || pair == (repeated('b'), committed(2)), "{pair:?}");
        }
    }
    assert_eq!(b.list(&alice(), Query::default()).await.unwrap().total, 240);
    assert!(!cluster.log().contains("deadlock"), "{}", cluster.log());
}

#[tokio::test]
async fn of_two_replicas_writing_at_one_place_one_wins_and_the_totals_hold() {
    let cluster = Cluster::start().await;
    let [a, b] = two(&cluster.url()).await;
    let tasks = join_all((0..100).map(async |n| start(&*a, &n.to_string()).await)).await;
    let on_a = join_all(tasks.iter().map(|task| add(&*a, task, 2, vec![status(Completed)], Lease::Release)));
    let on_b = join_all(tasks.iter().rev().map(|task| add(&*b, task, 2, vec![status(Canceled)], Lease::Release)));
    let (on_a, on_b) = tokio::join!(on_a, on_b);

    assert!(on_a.iter().zip(on_b.iter().rev()).all(|(a, b)| (*a == committed(3)) != (*b == committed(3))));
    let completed = on_a.iter().filter(|appended| **appended == committed(3)).count() as u64;
    for (state, total) in [(Completed, completed), (Canceled, 100 - completed), (Working, 0)] {
        assert_eq!(a.list(&alice(), Query { state: Some(state), ..Query::default() }).await.unwrap().total, total);
    }
    assert!(!cluster.log().contains("deadlock"), "{}", cluster.log());
}

#[tokio::test]
async fn a_silent_replica_loses_its_tasks_and_webhooks_and_cannot_write_when_it_wakes() {
    let cluster = Cluster::start().await;
    let address = Address::parse(&cluster.url()).unwrap();
    // Its first renewal would come in six minutes.
    let silent = Postgres::with_lease(&address, Duration::from_secs(3600)).await.unwrap();
    let task = start(&silent, "t").await;
    silent.put_webhook(&task, webhook()).await.unwrap();
    add(&silent, &task, 2, vec![chunk("a")], Lease::Hold).await;
    let mut delivery = silent.claim_deliveries(Timestamp::MAX, 9).await.unwrap().remove(0);

    let other = Postgres::with_lease(&address, Duration::from_secs(2)).await.unwrap();
    let abandoned = eventually(async || other.abandoned(9).await.unwrap().pop()).await;
    assert_eq!(abandoned, (task.clone(), 3));
    other.append(Append::new(task.clone(), Expect::At(3), [Entry::Adopted], Lease::Hold)).await.unwrap();
    assert_eq!(other.claim_deliveries(Timestamp::MAX, 9).await, Ok(vec![delivery.clone()]));

    assert_eq!(add(&silent, &task, 3, vec![chunk("late")], Lease::Hold).await, Appended::Conflict);
    delivery.cursor = 4;
    assert_eq!(silent.advance(&delivery, DeliveryProgress::Release).await, Ok(false));
    assert_eq!(other.load(&task).await.unwrap().unwrap().task.answer(), "a");
}

#[tokio::test]
async fn a_released_task_is_free_at_once_and_the_others_stay_held() {
    let cluster = Cluster::start().await;
    let [a, b] = two(&cluster.url()).await;
    let (left, kept) = (start(&*a, "left").await, start(&*a, "kept").await);
    a.release(&left, 2).await.unwrap();
    a.release(&kept, 1).await.unwrap();
    b.release(&kept, 2).await.unwrap();
    assert_eq!(b.abandoned(9).await, Ok(vec![(left, 2)]));
}

#[tokio::test]
async fn names_that_postgres_text_and_indexes_cannot_hold_are_kept() {
    let cluster = Cluster::start().await;
    let store = replica(&cluster.url()).await;
    let odd: String =
        "nul\0 ' $1 ".chars().chain(std::iter::repeat_with(fastrand::alphanumeric).take(20_000)).collect();
    let scope = Scope::new("agent", &*odd, &*odd);
    let config = PushConfig { id: Some(odd.clone()), ..webhook().config };
    let first = opening(&scope.task("t\0"), &odd, status(Working), Lease::Hold);
    store.append(Append { webhook: Some(Box::new(Webhook { config, ..webhook() })), ..first }).await.unwrap();

    let page = store.list(&scope, Query { context_id: Some(odd.clone()), ..Query::default() }).await.unwrap();
    assert_eq!((page.total, &page.tasks[0].task.context_id), (1, &odd));
    assert_eq!(store.load(&scope.task(&*odd)).await, Ok(None));

    // An id that long is refused, and the writes that share its group are not.
    let ids = ["a", &odd, "b"];
    let results =
        join_all(ids.map(|id| store.append(opening(&alice().task(id), "c", status(Working), Lease::Hold)))).await;
    assert!(matches!(&results[..], [Ok(_), Err(Error::Failed(_)), Ok(_)]), "{results:?}");
}
