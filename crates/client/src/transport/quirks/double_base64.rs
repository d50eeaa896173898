//! a2a-sdk 0.3 for Python base64-encodes file bytes twice over HTTP+JSON, in both directions.
//!
//! The bytes alone cannot tell: a file may really hold base64 text. So the agent is recognized
//! instead, by its answer to a read of a task that does not exist, which no other SDK shares.

use std::sync::Arc;

use a2ax_proto::{Content, Context, Part, Reply, Request, Version, codec::Codec, new_id};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::{StreamExt, TryStreamExt};
use http::StatusCode;

use crate::{
    Error, Notice,
    transport::{Route, Transport},
};

const CODEC: Codec = Codec::Rest(Version::V0_3);
const SIGNATURE: &[u8] = br#"{"message":"Task not found"}"#;

impl Transport {
    pub(in crate::transport) async fn send_minding_base64(
        self: &Arc<Self>,
        route: &Arc<Route>,
        context: &Context,
        request: &Request,
    ) -> Result<Reply<Error>, Error> {
        let has_file = request
            .message()
            .is_some_and(|message| message.parts.iter().any(|part| matches!(part.content, Content::Raw(_))));
        let mut request = std::borrow::Cow::Borrowed(request);
        if has_file && self.encodes_twice(route, context).await? {
            request.to_mut().for_each_part(&mut |part| {
                if let Content::Raw(bytes) = &mut part.content {
                    *bytes = BASE64_STANDARD.encode(&bytes).into();
                }
            });
        }
        Ok(match self.send(route, CODEC, context, &request).await? {
            Reply::Single(mut response) => {
                self.decode_again(route, context, |visit| response.for_each_part(&mut |part| visit(part))).await?;
                Reply::Single(response)
            }
            Reply::Stream(events) => {
                let shared = Arc::new((self.clone(), route.clone(), context.clone()));
                let events = events.and_then(move |mut event| {
                    let shared = shared.clone();
                    async move {
                        let (transport, route, context) = &*shared;
                        transport
                            .decode_again(route, context, |visit| event.for_each_part(&mut |part| visit(part)))
                            .await?;
                        Ok(event)
                    }
                });
                Reply::Stream(events.boxed())
            }
        })
    }

    async fn decode_again(
        &self,
        route: &Route,
        context: &Context,
        mut for_each_part: impl FnMut(&mut dyn FnMut(&mut Part)),
    ) -> Result<(), Error> {
        let decoded = |part: &Part| match &part.content {
            Content::Raw(bytes) if !bytes.is_empty() => BASE64_STANDARD.decode(bytes).ok(),
            _ => None,
        };
        let mut in_doubt = false;
        for_each_part(&mut |part| in_doubt = in_doubt || decoded(part).is_some());
        if in_doubt && self.encodes_twice(route, context).await? {
            for_each_part(&mut |part| {
                if let Some(bytes) = decoded(part) {
                    part.content = Content::Raw(bytes.into());
                }
            });
        } else if in_doubt {
            (self.notify)(&Notice::MaybeEncodedTwice);
        }
        Ok(())
    }

    async fn encodes_twice(&self, route: &Route, context: &Context) -> Result<bool, Error> {
        if let Some(known) = route.encodes_twice.get() {
            return Ok(*known);
        }
        let read = Request::GetTask(new_id().into());
        let probe = async {
            let failure = self.http.send(self.outgoing(route, CODEC, context, &read)?).await?.into_failure().await;
            let recognized = failure.status == StatusCode::NOT_FOUND && failure.body == SIGNATURE;
            match Error::Http(failure) {
                error if error.is_transient() => Err(error),
                _ => Ok(*route.encodes_twice.get_or_init(|| recognized)),
            }
        };
        route.probing.run(probe).await
    }
}
