use a2ax_proto::{
    codec::{Bounds, Codec, grpc},
    *,
};
use bytes::BytesMut;

fn through_grpc(data: &str) -> Result<String, ProtocolError> {
    let mut frame = Vec::new();
    let event = Event::Message(Message::agent(Part::data(data.parse::<Json>().unwrap())));
    Codec::Grpc.encode_event(&Json::default(), &event, &mut frame)?;
    let Event::Message(message) = Codec::Grpc.decode_event(&frame[5..], Bounds::default()).unwrap() else {
        panic!("not a message")
    };
    Ok(message.answer())
}

#[test]
fn a_reply_of_too_many_values_is_not_read() {
    let read = |values: usize| {
        let (data, mut frame) = (Json::new(&vec![0; values]).unwrap(), Vec::new());
        Codec::Grpc
            .encode_event(&Json::default(), &Event::Message(Message::agent(Part::data(data))), &mut frame)
            .unwrap();
        let bounds = Bounds { items: 1000, ..Bounds::default() };
        let as_reply = Codec::Grpc.decode_response(Operation::SendMessage, &frame[5..], bounds).map(drop);
        assert_eq!(Codec::Grpc.decode_event(&frame[5..], bounds).map(drop), as_reply);
        as_reply
    };
    assert_eq!(read(990), Ok(()));
    assert!(read(1000).unwrap_err().to_string().contains("limit of about 1000 values"));
}

#[test]
fn integers_come_back_as_integers() {
    assert_eq!(through_grpc("[1152921504606846976]").unwrap(), "[1152921504606846976]");
    assert_eq!(
        through_grpc(r#"{"rate":2.5,"seats":3.0,"top":9007199254740992}"#).unwrap(),
        r#"{"rate":2.5,"seats":3,"top":9007199254740992}"#
    );
}

#[test]
fn a_number_that_would_be_rounded_is_refused() {
    for number in
        ["9007199254740993", "-9007199254740993", "123456789012345678901234567890", "1e999", "1180591620717411303424"]
    {
        let error = through_grpc(&format!(r#"{{"ref":[{number}]}}"#)).unwrap_err();
        assert!(error.message.contains(number) && error.message.contains("JSON-RPC"), "{error}");
    }
}

#[test]
fn data_is_refused_before_it_is_too_deep_for_protobuf() {
    let nested = |depth| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
    assert_eq!(through_grpc(&nested(30)).unwrap(), nested(30));
    assert!(through_grpc(&nested(31)).unwrap_err().message.contains("nested more than 30"));
}

#[test]
fn every_kind_of_error_survives_the_trailers() {
    for kind in ErrorKind::all() {
        let error = ProtocolError::new(kind, "100% naïve\n");
        assert_eq!(grpc::decode_status(&grpc::encode_status(Err(&error))), Some(Err(error)));
    }
    assert_eq!(grpc::decode_status(&grpc::encode_status(Ok(()))), Some(Ok(())));
}

#[test]
fn a_frame_is_taken_whole_and_refused_by_its_header() {
    let mut buffer = BytesMut::from(&[0, 0, 0, 0, 2, 7][..]);
    assert_eq!(grpc::take_frame(&mut buffer, 1), Err(grpc::BadFrame::TooLarge));
    assert_eq!(grpc::take_frame(&mut buffer, 2), Ok(None));
    buffer.extend([8, 0]);
    assert_eq!(grpc::take_frame(&mut buffer, 2), Ok(Some(vec![7, 8].into())));
    assert_eq!(buffer.len(), 1);
}

#[test]
fn the_extended_card_survives() {
    let response = Response::Card(Box::new(crate::cards::full_card()));
    let mut frame = Vec::new();
    Codec::Grpc.encode_response(&Json::default(), Operation::GetExtendedAgentCard, &response, &mut frame).unwrap();
    assert_eq!(
        Codec::Grpc.decode_response(Operation::GetExtendedAgentCard, &frame[5..], Bounds::default()),
        Ok(response)
    );
}
