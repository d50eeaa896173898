//! An interceptor that is written in JavaScript. `intercept.ts` runs it one step at a time.

use std::collections::BTreeMap;

use a2ax_client::{Error, Interceptor, Next};
use a2ax_proto::{
    Context, Json, Operation, Reply, Request, Response, Version,
    codec::{Bounds, Codec, DEFAULT_MAX_DEPTH, Malformed, jsonrpc},
};
use futures_util::{StreamExt, future::BoxFuture, stream};
use http::{HeaderName, HeaderValue};
use send_wrapper::SendWrapper;
use serde::{Deserialize, Serialize};

use crate::{
    call::json,
    failure::Failure,
    fetch::header_texts,
    host::{self, AgentHost, Interception},
};

/// It writes a result without an envelope.
const RESULTS: Codec = Codec::Rest(Version::V1_0);

pub struct Scripted {
    pub host: SendWrapper<AgentHost>,
    /// Which of the agent's interceptors it is.
    pub index: usize,
}

#[derive(Serialize)]
struct InterceptedCall<'a> {
    operation: &'a str,
    params: Json,
    headers: BTreeMap<&'a str, String>,
}

/// What the interceptor did.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Step {
    /// It passed the call on. The parameters are set only if it changed them.
    Next {
        params: Option<String>,
        headers: Option<BTreeMap<String, String>>,
    },
    /// It returned or threw what `next` gave.
    Pass(()),
    Result(String),
    Error(String),
}

/// Tells the interceptor if its call is dropped while it waits for `next`.
struct Running(Interception);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Interceptor for Scripted {
    fn intercept<'a>(
        &'a self,
        context: Context,
        request: Request,
        next: &'a Next,
    ) -> BoxFuture<'a, Result<Reply<Error>, Error>> {
        Box::pin(SendWrapper::new(self.run(context, request, next)))
    }
}

impl Scripted {
    async fn run(&self, context: Context, request: Request, next: &Next) -> Result<Reply<Error>, Error> {
        let operation = request.operation();
        let headers = header_texts(&context.headers);
        let call = json(&InterceptedCall { operation: operation.name(), params: params_of(&request), headers });
        let running = Running(self.host.intercept(self.index, &call));
        let mut pending = running.0.start();
        let mut last = None;
        let mut may_have_run = false;
        let why = loop {
            let step = host::text(pending).await.ok().flatten().unwrap_or_default();
            match serde_json::from_str(&step) {
                Ok(Step::Next { params, headers }) => {
                    let result = match changed(&context, &request, params, headers.unwrap_or_default()) {
                        Ok((context, request)) => next.call(context, request).await,
                        Err(why) => break format!("an interceptor passed on a call that is not valid: {why}"),
                    };
                    may_have_run |= result.as_ref().err().is_none_or(Error::may_have_run);
                    pending = match &result {
                        Ok(Reply::Single(response)) => running.0.resume(Some(result_text(operation, response)), None),
                        Ok(Reply::Stream(_)) => running.0.resume(None, None),
                        Err(error) => running.0.resume(None, Some(json(&Failure::from(error.clone())))),
                    };
                    last = Some(result);
                }
                Ok(Step::Pass(())) => match last {
                    Some(result) => return result,
                    None => break "an interceptor returned nothing; return next(call), or a result".into(),
                },
                Ok(Step::Result(text)) => return reply_of(operation, &text),
                Ok(Step::Error(message)) => break format!("an interceptor refused the call: {message}"),
                Err(why) => break format!("an interceptor passed on a call that is not valid: {why}"),
            }
        };
        // A wrong setting promises that nothing was sent.
        Err(if may_have_run { Error::Malformed(Malformed::Shape(why)) } else { Error::Setting(why) })
    }
}

/// A request's parameters, as A2A 1.0 has them.
pub fn params_of(request: &Request) -> Json {
    #[derive(Deserialize)]
    struct Envelope {
        params: Json,
    }

    let body = Codec::JsonRpc(Version::V1_0).encode_request(1, None, request).map(|wire| wire.body).unwrap_or_default();
    serde_json::from_str(&String::from_utf8_lossy(&body)).map(|Envelope { params }| params).unwrap_or_default()
}

fn changed(
    context: &Context,
    request: &Request,
    params: Option<String>,
    headers: BTreeMap<String, String>,
) -> Result<(Context, Request), Box<dyn std::error::Error>> {
    let mut context = context.clone();
    for (name, value) in headers {
        let mut value = HeaderValue::try_from(value)?;
        // It may be a credential, which a browser must not take along through a redirect.
        value.set_sensitive(true);
        context.headers.try_insert(HeaderName::try_from(name)?, value)?;
    }
    let Some(params) = params else { return Ok((context, request.clone())) };
    let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{}","params":{params}}}"#, request.operation());
    let (_, call) = jsonrpc::decode_request(body.as_bytes(), DEFAULT_MAX_DEPTH).call?;
    Ok((context, call.request))
}

fn result_text(operation: Operation, response: &Response) -> String {
    let mut body = Vec::new();
    // Only gRPC can fail to write a response.
    let _ = RESULTS.encode_response(&Json::default(), operation, response, &mut body);
    String::from_utf8(body).unwrap_or_default()
}

/// The result that an interceptor gave for a stream is that stream's only event.
fn reply_of(operation: Operation, result: &str) -> Result<Reply<Error>, Error> {
    if operation.is_streaming() {
        let event = RESULTS.decode_event(result.as_bytes(), Bounds::default())?;
        return Ok(Reply::Stream(stream::iter([Ok(event)]).boxed()));
    }
    Ok(Reply::Single(RESULTS.decode_response(operation, result.as_bytes(), Bounds::default())?))
}
