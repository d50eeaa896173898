//! Whatever a client reads, in any codec, it can fold and pass on as one line that reads back.
#![no_main]

use a2ax_fuzz::CODECS;
use a2ax_proto::{
    Json, Operation, Task,
    codec::{Bounds, Codec, rest},
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let id = Json::default();
    rest::decode_error(http::StatusCode::BAD_REQUEST, input);
    for codec in CODECS {
        for operation in [Operation::SendMessage, Operation::ListTasks, Operation::ListPushConfigs] {
            if let Ok(response) = codec.decode_response(operation, input, Bounds::default()) {
                for codec in CODECS {
                    codec.encode_response(&id, operation, &response, &mut Vec::new()).ok();
                }
            }
        }
        let Ok(event) = codec.decode_event(input, Bounds::default()) else { continue };
        for codec in CODECS {
            let mut line = Vec::new();
            if codec.encode_event(&id, &event, &mut line).is_ok() && codec != Codec::Grpc {
                assert!(!line.contains(&b'\n') && !line.contains(&b'\r'), "a line break would split the event");
                let again = codec
                    .decode_event(&line, Bounds { depth: usize::MAX, items: usize::MAX })
                    .expect("what was written reads back");
                assert_eq!(std::mem::discriminant(&again), std::mem::discriminant(&event));
            }
        }
        let mut task = Task { id: event.task_id().unwrap_or_default().to_owned(), ..Task::default() };
        for event in [event.clone(), event] {
            task.apply(event).ok();
        }
        std::hint::black_box((task.answer(), task.question()));
    }
});
