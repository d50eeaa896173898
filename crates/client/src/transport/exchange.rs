//! One try at one call, in one codec.

use std::sync::Arc;

use a2ax_proto::{
    Binding, Context, ErrorKind, Event, EventStream, Json, Operation, ProtocolError, Reply, Request, Response, Version,
    codec::{Bounds, Codec, Malformed, ReplyError, rest},
};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, HeaderName, HeaderValue, header};

use super::{
    Route, Transport,
    quirks::{one_text, voltagent},
    sse,
};
use crate::{
    Error, HttpFailure, Limits, address,
    error::REQUEST,
    locate::Conversation,
    net::{Incoming, Meter, Outgoing, Voucher, redact_with},
    rt,
};

pub(crate) const VERSION_HEADER: HeaderName = HeaderName::from_static("a2a-version");

/// Exempts a send from the timeout although it asks for an early reply, because some agents block regardless.
#[derive(Clone)]
pub(crate) struct NoTimeout;

impl Transport {
    pub(super) async fn exchange(
        self: &Arc<Self>,
        route: &Arc<Route>,
        codec: Codec,
        context: &Context,
        request: &Request,
    ) -> Result<Reply<Error>, Error> {
        let lasts_as_long_as_the_task = match request {
            Request::SendStreamingMessage(_) => true,
            Request::SendMessage(send) => {
                !send.configuration.return_immediately || context.values.get::<NoTimeout>().is_some()
            }
            _ => false,
        };
        let reply = async {
            match codec {
                Codec::Rest(Version::V0_3) => Box::pin(self.send_minding_base64(route, context, request)).await,
                _ if route.is_agno() => Box::pin(self.send_to_agno(route, codec, context, request)).await,
                _ => self.send(route, codec, context, request).await,
            }
        };
        let reply = if lasts_as_long_as_the_task {
            reply.await
        } else {
            rt::timeout(self.timeout, reply).await.unwrap_or(Err(Error::TimedOut(self.timeout)))
        };
        let http = self.http.clone();
        let conversation = context.values.get::<Conversation>().cloned().unwrap_or_default();
        let voucher = context.values.get::<Arc<dyn Voucher>>().cloned();
        let redact = move |mut error: Error| {
            if let Some(voucher) = &voucher {
                redact_with(&mut error, |text| voucher.redact(text));
            }
            conversation.redact(http.redact(error))
        };
        let may_be_voltagent = voltagent::may_serve(route);
        match reply.map_err(&redact)? {
            Reply::Single(Response::Task(mut task)) if may_be_voltagent => {
                voltagent::restore_cancel(&mut task);
                Ok(Reply::Single(Response::Task(task)))
            }
            Reply::Stream(events) if may_be_voltagent => {
                let restored = events.map_ok(|mut event| {
                    if let Event::Task(task) = &mut event {
                        voltagent::restore_cancel(task);
                    }
                    event
                });
                Ok(Reply::Stream(restored.map_err(redact).boxed()))
            }
            Reply::Stream(events) => Ok(Reply::Stream(events.map_err(redact).boxed())),
            single => Ok(single),
        }
    }

    pub(super) async fn send(
        &self,
        route: &Route,
        codec: Codec,
        context: &Context,
        request: &Request,
    ) -> Result<Reply<Error>, Error> {
        let operation = request.operation();
        let meter = context.values.get::<Meter>().cloned();
        if let Some(meter) = &meter {
            meter.clear();
        }
        let mut reply = self.http.send(self.outgoing(route, codec, context, request)?).await?;
        if !reply.status.is_success() {
            return Err(refusal(codec, request, reply.into_failure().await));
        }
        reply.meter = meter;
        reply.pulse = context.values.get().cloned();
        if operation == Operation::GetExtendedAgentCard
            && let Some(check) = self.card_check()
        {
            let served = Box::pin(read_served_card(codec, reply, self.limits)).await?;
            let card = check.verify(served.as_str().as_bytes(), &self.http).await?;
            return Ok(Reply::Single(Response::Card(Box::new(card))));
        }
        if !operation.is_streaming() {
            return read_response(codec, operation, reply, self.limits).await.map(Reply::Single);
        }
        let closed_early = reply.interrupted("the stream ended before its first event");
        let mut events = read_events(codec, reply, self.limits).await?;
        if operation == Operation::SubscribeToTask {
            return Ok(Reply::Stream(events));
        }
        // Some agents refuse a send inside the stream. Until an event has come, the call has not
        // succeeded, and may yet be retried.
        let first = events.next().await.ok_or(closed_early)??;
        Ok(Reply::Stream(stream::iter([Ok(first)]).chain(events).boxed()))
    }

    pub(super) fn outgoing<'a>(
        &self,
        route: &'a Route,
        codec: Codec,
        context: &Context,
        request: &'a Request,
    ) -> Result<Outgoing<'a>, Error> {
        let listed_tenant =
            if codec.version().features().has_tenants { route.endpoint.tenant.as_deref() } else { None };
        let joined = one_text::join_texts(route, request);
        let mut wire = codec
            .encode_request(1, context.tenant.as_deref().or(listed_tenant), joined.as_ref().unwrap_or(request))
            .map_err(Error::Unsendable)?;
        if wire.body.len() > self.limits.max_body {
            return Err(Error::TooLarge { what: REQUEST, limit: self.limits.max_body });
        }
        let mut url = address::below(&route.endpoint.url, &wire.path);
        if route.is_agno() {
            self.address_to_agno(&mut url, &mut wire, context, request)?;
        }
        if !wire.query.is_empty() {
            let query = match url.query() {
                Some(own) => format!("{own}&{}", wire.query),
                None => wire.query,
            };
            url.set_query(Some(&query));
        }
        let operation = request.operation();
        Ok(Outgoing {
            headers: headers(codec, context, operation, &wire.body)?,
            method: wire.method,
            url,
            body: wire.body.into(),
            http2: codec.binding() == Binding::Grpc,
            name: operation.name(),
            call: Some(request),
            is_linked: false,
            card: route.card(),
            conversation: context.values.get().cloned(),
            voucher: context.values.get().cloned(),
        })
    }
}

fn headers(codec: Codec, context: &Context, operation: Operation, body: &[u8]) -> Result<HeaderMap, Error> {
    let mut headers = context.headers.clone();
    let mut set = |name, value| drop(headers.insert(name, HeaderValue::from_static(value)));
    set(VERSION_HEADER, codec.version().as_str());
    if codec.binding() == Binding::Grpc {
        set(header::CONTENT_TYPE, "application/grpc");
        set(header::TE, "trailers");
    } else {
        // Not `application/a2a+json`: @a2a-js/sdk 1.3 refuses it over JSON-RPC.
        if !body.is_empty() {
            set(header::CONTENT_TYPE, "application/json");
        }
        set(
            header::ACCEPT,
            if operation.is_streaming() { "text/event-stream, application/json" } else { "application/json" },
        );
    }
    if operation.is_streaming() {
        // Compressing proxies hold events back.
        set(header::ACCEPT_ENCODING, "identity");
    }
    if !context.extensions.is_empty() {
        let invalid = || Error::Setting("an extension's URI holds a comma or a control character".into());
        if context.extensions.iter().any(|uri| uri.contains(',')) {
            return Err(invalid());
        }
        let list = HeaderValue::try_from(context.extensions.join(",")).map_err(|_| invalid())?;
        let name = codec.version().features().extensions_header;
        headers.insert(name, list);
    }
    Ok(headers)
}

/// Tells the agent's own A2A error from an HTTP failure, which may come from a proxy or a gateway.
fn refusal(codec: Codec, request: &Request, failure: Box<HttpFailure>) -> Error {
    let verdict = match (failure.status.as_u16(), codec) {
        (300..=399 | 401..=403 | 408 | 413 | 429 | 502..=504, _) => None,
        (_, Codec::JsonRpc(_)) => match codec.decode_response(request.operation(), &failure.body, Bounds::default()) {
            Err(ReplyError::Refused(error)) if is_busy_session(&error) => {
                Some(ProtocolError { kind: ErrorKind::RateLimited, ..error })
            }
            Err(ReplyError::Refused(error)) => Some(error),
            _ => None,
        },
        // A 404 cannot be about a task if the request names none.
        _ => rest::decode_error(failure.status, &failure.body)
            .filter(|error| error.kind != ErrorKind::TaskNotFound || request.task_id().is_some()),
    };
    verdict.map_or(Error::Http(failure), Error::Refused)
}

/// Bedrock AgentCore turns a call away like this while its session starts or stops, before the
/// agent sees it. The code alone also stands for conflicts that last.
fn is_busy_session(error: &ProtocolError) -> bool {
    error.kind == ErrorKind::Other(-32054) && error.message.to_ascii_lowercase().contains("in progress")
}

async fn read_response(
    codec: Codec,
    operation: Operation,
    mut reply: Incoming,
    limits: Limits,
) -> Result<Response, Error> {
    #[cfg(feature = "grpc")]
    if codec == Codec::Grpc {
        let content = super::grpc::Frames::new(reply, limits.for_reply_to(operation))?.only().await?;
        return Ok(codec.decode_response(operation, &content, limits.reply_bounds())?);
    }
    let body = reply.bytes("the reply", limits.for_reply_to(operation)).await?;
    let response =
        codec.decode_response(operation, &body, limits.reply_bounds()).map_err(|error| unreadable(&body, error))?;
    match &response {
        Response::Task(task) => limits.check_task(task)?,
        Response::Tasks(_) => {}
        _ => limits.check_body("the reply", body.len())?,
    }
    Ok(response)
}

async fn read_served_card(codec: Codec, mut reply: Incoming, limits: Limits) -> Result<Json, Error> {
    #[cfg(feature = "grpc")]
    if codec == Codec::Grpc {
        let content = super::grpc::Frames::new(reply, limits.max_body)?.only().await?;
        return Ok(codec.served_card(&content, limits.reply_bounds())?);
    }
    let body = reply.bytes("the reply", limits.max_body).await?;
    codec.served_card(&body, limits.reply_bounds()).map_err(|error| unreadable(&body, error))
}

async fn read_events(codec: Codec, mut reply: Incoming, limits: Limits) -> Result<EventStream<Error>, Error> {
    let limit = limits.for_reply_to(Operation::SubscribeToTask);
    #[cfg(feature = "grpc")]
    if codec == Codec::Grpc {
        let frames = super::grpc::Frames::new(reply, limit)?.into_stream();
        let events = frames.map(move |frame| decode_event(codec, &frame?, limits));
        return Ok(super::grpc::without_heartbeats(events).boxed());
    }
    if reply.has_media_type("text/event-stream") {
        return Ok(sse::events(reply, codec, limits).boxed());
    }
    // An error, or an agent that answers a stream with a single result.
    let event = decode_event(codec, &reply.bytes("the reply", limit).await?, limits)?;
    Ok(stream::iter([Ok(event)]).boxed())
}

fn decode_event(codec: Codec, data: &[u8], limits: Limits) -> Result<Event, Error> {
    let event = codec.decode_event(data, limits.reply_bounds()).map_err(|error| unreadable(data, error))?;
    check_size(&event, data, limits)?;
    Ok(event)
}

pub(super) fn check_size(event: &Event, data: &[u8], limits: Limits) -> Result<(), Error> {
    match event {
        Event::Task(task) => limits.check_task(task),
        _ => limits.check_body("an event", data.len()),
    }
}

pub(super) fn unreadable(body: &[u8], error: ReplyError) -> Error {
    match (&error, body.trim_ascii_start().first()) {
        (ReplyError::Malformed(Malformed::Syntax(_)), Some(b'<')) => Error::unexpected("it is an HTML page"),
        (ReplyError::Malformed(Malformed::Syntax(_)), None) => Error::unexpected("it is empty"),
        _ => error.into(),
    }
}
