//! The cost of the fold and of the codecs. Run with `cargo bench -p a2ax-proto`.

use std::hint::black_box;

use a2ax_proto::{
    Artifact, ArtifactUpdate, Event, Json, Part, Task, Version,
    codec::{Bounds, Codec},
};
use criterion::{BatchSize, BenchmarkId, Criterion, Throughput};

fn chunk(artifact_id: String, part: Part) -> Event {
    Event::Artifact(ArtifactUpdate {
        task_id: "6f1c0c5e-8a0e-4c57-9d43-0d6d5f0f7a11".into(),
        context_id: "0b8f3a52-3f1d-4a55-8a0c-6d5d8f3e2b77".into(),
        artifact: Artifact::new(artifact_id, [part]),
        append: true,
        ..ArtifactUpdate::default()
    })
}

fn fold(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("fold");
    for (shape, artifacts) in [("one artifact", 1), ("an artifact per chunk", u64::MAX)] {
        for count in [10_000, 100_000] {
            let events: Vec<_> =
                (0..count).map(|n| chunk((n % artifacts).to_string(), format!("{n:032}").into())).collect();
            let empty = Task { id: events[0].task_id().unwrap_or_default().into(), ..Task::default() };
            let fold_all = |events: Vec<Event>| {
                let mut task = empty.clone();
                assert!(events.into_iter().all(|event| task.apply(event).is_ok()));
                task
            };
            group.throughput(Throughput::Elements(count)).bench_function(BenchmarkId::new(shape, count), |bencher| {
                bencher.iter_batched(|| events.clone(), fold_all, BatchSize::PerIteration);
            });
        }
    }
}

fn codec(criterion: &mut Criterion) {
    let rows: Vec<_> =
        (0..200).map(|n| serde_json::json!({"id": n, "name": "a row of the table", "rate": 2.5})).collect();
    let data = Part::data(serde_json::json!({ "rows": rows }));
    let (codec, id) = (Codec::JsonRpc(Version::V1_0), Json::from("1"));
    for (name, part) in [("32-byte chunk", Part::text("x".repeat(32))), ("10 kB data part", data)] {
        let mut wire = Vec::new();
        assert!(codec.encode_event(&id, &chunk("out".into(), part), &mut wire).is_ok());
        criterion.bench_function(&format!("decode and encode/{name}"), |bencher| {
            bencher.iter(|| {
                let mut out = Vec::with_capacity(wire.len());
                let event = codec.decode_event(black_box(&wire), Bounds::default());
                assert!(event.is_ok_and(|event| codec.encode_event(&id, &event, &mut out).is_ok()));
                out
            });
        });
    }
}

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    fold(&mut criterion);
    codec(&mut criterion);
    criterion.final_summary();
}
