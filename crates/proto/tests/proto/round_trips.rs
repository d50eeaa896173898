use a2ax_proto::{
    Binding, Json, Operation, Version,
    codec::{Bounds, Call, Codec, WireRequest, jsonrpc, rest},
};
use proptest::prelude::*;

use crate::generate;

/// What a transport hands to the codec: the body, less gRPC's frame header.
fn content(codec: Codec, body: &[u8]) -> &[u8] {
    if codec.binding() == Binding::Grpc { &body[5..] } else { body }
}

fn as_a_server_reads_it(codec: Codec, wire: &WireRequest) -> (Version, Call) {
    match codec.binding() {
        Binding::JsonRpc => jsonrpc::decode_request(&wire.body, 128).call.unwrap(),
        Binding::Rest => {
            let route = rest::Route::find(&wire.method, &wire.path).unwrap();
            (route.version, route.decode_request(&wire.query, &wire.body, 128).unwrap())
        }
        #[cfg(not(feature = "grpc"))]
        Binding::Grpc => unreachable!("there is no such codec without the feature"),
        #[cfg(feature = "grpc")]
        Binding::Grpc => {
            use a2ax_proto::codec::grpc;
            (Version::V1_0, grpc::decode_request(grpc::operation_at(&wire.path).unwrap(), &wire.body[5..]).unwrap())
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn requests_survive_every_codec(
        (codec, request) in generate::codec().prop_flat_map(|codec| (Just(codec), generate::request(codec))),
        tenant in prop::option::of("t[a-z /]{0,4}"),
    ) {
        let tenant = if codec.version().features().has_tenants { tenant } else { None };
        let wire = codec.encode_request(7, tenant.as_deref(), &request).unwrap();
        prop_assert_eq!(as_a_server_reads_it(codec, &wire), (codec.version(), Call { tenant, request }));
    }

    #[test]
    fn responses_survive_every_codec(
        (codec, (operation, response)) in generate::codec().prop_flat_map(|codec| (Just(codec), generate::response(codec))),
    ) {
        let mut body = Vec::new();
        codec.encode_response(&Json::from("id"), operation, &response, &mut body).unwrap();
        prop_assert_eq!(codec.decode_response(operation, content(codec, &body), Bounds::default()).unwrap(), response);
    }

    #[test]
    fn events_survive_every_codec(
        (codec, event) in generate::codec().prop_flat_map(|codec| (Just(codec), generate::event(codec))),
    ) {
        let mut data = Vec::new();
        codec.encode_event(&Json::from("id"), &event, &mut data).unwrap();
        prop_assert_eq!(codec.decode_event(content(codec, &data), Bounds::default()).unwrap(), event);
    }

    #[test]
    fn a_reply_cut_short_never_reads_as_a_json_result(
        event in generate::event(Codec::JsonRpc(Version::V1_0)),
        cut in any::<prop::sample::Index>(),
    ) {
        for codec in [Codec::JsonRpc(Version::V1_0), Codec::Rest(Version::V0_3)] {
            let mut data = Vec::new();
            codec.encode_event(&Json::from("id"), &event, &mut data).unwrap();
            data.truncate(cut.index(data.len()));
            prop_assert!(codec.decode_event(&data, Bounds::default()).is_err());
            prop_assert!(codec.decode_response(Operation::SendMessage, &data, Bounds::default()).is_err());
        }
    }
}
