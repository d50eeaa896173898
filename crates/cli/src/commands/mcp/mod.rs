//! The registered agents as MCP tools.

mod calls;
mod catalogue;
mod result;

use calls::Tools;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{Duration, sleep, timeout},
};

use crate::{
    args::Mcp,
    failure::{Exit, Failure},
    output::{Output, excerpt},
};

/// A stream of chunks must not become a flood of notifications.
const PROGRESS_AT_MOST_EVERY: Duration = Duration::from_millis(100);
/// Hosts give up on a call that stays silent.
const PROGRESS_AT_LEAST_EVERY: Duration = Duration::from_secs(5);

pub async fn run(given: Mcp, output: &Output) -> Result<Exit, Failure> {
    let broken = |error: &dyn std::fmt::Display| {
        Failure::new(Exit::Error, "mcp", error, "an MCP host starts this command and talks to its standard input")
    };
    let tools = Tools::new(given, output).await?;
    let session = tools.serve(rmcp::transport::stdio()).await.map_err(|error| broken(&error))?;
    session.waiting().await.map_err(|error| broken(&error)).and(Ok(Exit::Done))
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("a2ax", env!("CARGO_PKG_VERSION")))
            .with_instructions(catalogue::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(catalogue::tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if catalogue::tools().iter().all(|tool| tool.name != request.name) {
            return Err(ErrorData::invalid_params(format!("there is no tool {:?}", request.name), None));
        }
        let (news, latest) = watch::channel(String::new());
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let result = tokio::select! {
            result = self.call(&request.name, arguments, &news) => result,
            never = report_progress(latest, &context) => match never {},
            // The task goes on, and `a2ax pending` shows it.
            () = context.ct.cancelled() => Err(Failure::new(Exit::Interrupted, "interrupted", "the call was canceled", "")),
        };
        let value =
            result.unwrap_or_else(|failure| json!({"status": "error", "error": excerpt(&failure.message, 1000)}));
        let content = vec![ContentBlock::text(value.to_string())];
        let mut result =
            if result::is_error(&value) { CallToolResult::error(content) } else { CallToolResult::success(content) };
        result.structured_content = Some(value);
        Ok(result.into())
    }
}

async fn report_progress(
    mut latest: watch::Receiver<String>,
    context: &RequestContext<RoleServer>,
) -> std::convert::Infallible {
    let Some(token) = context.meta.get_progress_token() else { return std::future::pending().await };
    let mut count = 0.0;
    loop {
        let _changed_or_not = timeout(PROGRESS_AT_LEAST_EVERY, latest.changed()).await;
        count += 1.0;
        let progress = ProgressNotificationParam::new(token.clone(), count).with_message(&*latest.borrow_and_update());
        // If the host has gone, the session ends by itself.
        let _ = context.peer.notify_progress(progress).await;
        sleep(PROGRESS_AT_MOST_EVERY).await;
    }
}
