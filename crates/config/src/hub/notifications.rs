//! The `[notifications]` section of a hub's file.

use a2ax_hub::{InvalidNotifications, Notifications};
use schemars::JsonSchema;
use serde::Deserialize;

use super::values::read_secret;
use crate::{
    Secret,
    files::{Document, KeyPath},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NotificationsSection {
    /// The URL to post to, such as that of an incoming webhook in Slack.
    webhook: Secret,
    /// Where people open the dashboard, for the link in each post. Without it, that is `/dashboard/` under the
    /// server's `public_url`.
    dashboard_url: Option<String>,
}

impl NotificationsSection {
    /// `None` means that a mistake was noted.
    pub(super) fn read(&self, public_url: Option<&str>, document: &mut Document<'_>) -> Option<Notifications> {
        let section = KeyPath::of("notifications");
        let under_public_url = public_url.map(|url| format!("{}/dashboard/", url.trim().trim_end_matches('/')));
        let dashboard = self.dashboard_url.clone().or(under_public_url);
        if dashboard.is_none() {
            document.note(&section, "a post links to the dashboard: set server.public_url, or dashboard_url here");
        }
        let mut secret = self.webhook.clone();
        secret.rebase(document.folder());
        let webhook = read_secret(&secret, &section.join("webhook"), document)?;

        let notifications = Notifications::new(&webhook, &dashboard?);
        let key = if matches!(notifications, Err(InvalidNotifications::Webhook)) { "webhook" } else { "dashboard_url" };
        document.check(&section.join(key), notifications)
    }
}
