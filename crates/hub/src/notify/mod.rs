//! Tells people of new approvals through a webhook. The server's push queue delivers the posts.

mod slack;

use std::fmt;

use a2ax_proto::approval::Approval;
use a2ax_store::TaskKey;
use http::Uri;

/// Where a hub posts each new approval, in the form that Slack's incoming webhooks take.
///
/// An approval is posted at least once, unless it is decided first. The webhook's URL is a secret, so it is never
/// logged or stored.
///
/// # Examples
///
/// ```
/// use a2ax_hub::{Access, Notifications, Roster};
/// use a2ax_server::Auth;
///
/// let notifications = Notifications::new("https://hooks.example/a-secret", "https://agents.example/dashboard/")?;
/// let roster = Roster::new(Access::new(Auth::tokens([("ana", "her-secret")]))).notifications(notifications);
/// # Ok::<(), a2ax_hub::InvalidNotifications>(())
/// ```
#[derive(Clone)]
pub struct Notifications {
    pub(crate) webhook: Uri,
    /// Without a slash at its end.
    dashboard: String,
}

/// Which address of [`Notifications`] cannot be used. The text quotes neither.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InvalidNotifications {
    /// The webhook's.
    Webhook,
    /// The dashboard's.
    Dashboard,
}

impl Notifications {
    /// Posts to `webhook`, with links into the dashboard that people open at `dashboard`.
    ///
    /// # Errors
    ///
    /// Fails unless both are HTTP or HTTPS URLs, and the dashboard's has no user, query or fragment.
    pub fn new(webhook: &str, dashboard: &str) -> Result<Self, InvalidNotifications> {
        let webhook = web_address(webhook).ok_or(InvalidNotifications::Webhook)?;
        if web_address(dashboard).is_none() || dashboard.contains(['@', '?', '#']) {
            return Err(InvalidNotifications::Dashboard);
        }
        Ok(Self { webhook, dashboard: dashboard.trim().trim_end_matches('/').to_owned() })
    }

    /// The function that writes each post's body.
    pub(crate) fn writer(&self) -> impl Fn(&TaskKey, &Approval) -> Vec<u8> + Send + Sync + use<> {
        let dashboard = self.dashboard.clone();
        move |task, approval| {
            // The hub makes an approval's id, and it needs no escaping in a URL.
            let link = format!("{dashboard}/#/approvals/{}", approval.id);
            slack::message(approval, &task.scope.caller, &link).to_string().into_bytes()
        }
    }
}

fn web_address(text: &str) -> Option<Uri> {
    let url: Uri = text.trim().parse().ok()?;
    let host = url.host().filter(|host| !host.is_empty())?;
    // `Uri` takes any text as a port, and then reports none.
    let has_valid_port = url.port().is_some() || url.authority()?.as_str().ends_with(host);
    let is_http = matches!(url.scheme_str(), Some("http" | "https"));
    (is_http && has_valid_port).then_some(url)
}

impl fmt::Debug for Notifications {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Notifications").field("dashboard", &self.dashboard).finish_non_exhaustive()
    }
}

impl fmt::Display for InvalidNotifications {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Webhook => "the webhook must be a whole URL that starts with https:// or http://",
            Self::Dashboard => "the dashboard's address must be a plain URL such as https://agents.example/dashboard/",
        })
    }
}

impl std::error::Error for InvalidNotifications {}
