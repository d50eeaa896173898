//! A task's push configs. Their secrets are stored for delivery and never read back.

use a2ax_proto::{ErrorKind, ListPushConfigs, ProtocolError, PushConfig, PushConfigId, PushConfigPage, new_id};
use a2ax_store::Webhook;

use super::{check, not_found, store_failure};
use crate::{Call, push::is_placeholder};

/// The webhook for a config, if it could ever be delivered to.
pub(super) fn checked(
    call: &Call,
    config: PushConfig,
    task_id: &str,
    default_id: impl FnOnce() -> String,
) -> Result<Webhook, ProtocolError> {
    check::id("a push config's id", config.id.as_deref())?;
    call.core.pusher.check(&config).map_err(|error| ProtocolError::invalid_params(error.to_string()))?;
    let id = Some(config.id.unwrap_or_else(default_id));
    Ok(Webhook { config: PushConfig { id, task_id: Some(task_id.to_owned()), ..config }, version: call.version })
}

pub(super) async fn create(call: &Call, config: PushConfig) -> Result<PushConfig, ProtocolError> {
    let task_id = config.task_id.clone().unwrap_or_default();
    // A 0.3 caller asks for a config that it did not name by the task's id.
    let default_id =
        || if call.version.features().push_config_id_defaults_to_task_id { task_id.clone() } else { new_id() };
    let webhook = checked(call, config, &task_id, default_id)?;
    let shown = webhook.config.clone().without_secrets();
    let found = call.core.store.put_webhook(&call.scope.task(task_id), webhook).await.map_err(store_failure)?;
    found.then_some(shown).ok_or_else(not_found)
}

async fn all(call: &Call, task_id: &str) -> Result<impl Iterator<Item = PushConfig> + use<>, ProtocolError> {
    let configs = call.core.store.webhooks(&call.scope.task(task_id)).await.map_err(store_failure)?;
    let callers_own = configs.ok_or_else(not_found)?.into_iter().filter(|config| !is_placeholder(config.id.as_deref()));
    Ok(callers_own.map(PushConfig::without_secrets))
}

pub(super) async fn get(call: &Call, PushConfigId { task_id, id }: PushConfigId) -> Result<PushConfig, ProtocolError> {
    let mut configs: Vec<_> = all(call, &task_id).await?.collect();
    let named = configs.iter().position(|config| config.id.as_ref() == Some(&id));
    let unnamed = (call.version.features().push_config_id_defaults_to_task_id && id == task_id && !configs.is_empty())
        .then_some(0);
    let found = named.or(unnamed).map(|at| configs.swap_remove(at));
    found.ok_or_else(|| ProtocolError::new(ErrorKind::TaskNotFound, "the task has no such push config"))
}

pub(super) async fn list(call: &Call, list: ListPushConfigs) -> Result<PushConfigPage, ProtocolError> {
    let skip = list.page_token.map_or(Ok(0), |token| token.parse::<usize>());
    let skip = skip.map_err(|_| ProtocolError::invalid_params("pageToken is not one that this agent gave out"))?;
    let mut rest = all(call, &list.task_id).await?.skip(skip);
    let configs: Vec<_> = rest.by_ref().take(list.page_size.map_or(usize::MAX, |size| size as usize)).collect();
    Ok(PushConfigPage { next_page_token: rest.next().map(|_| (skip + configs.len()).to_string()), configs })
}

pub(super) async fn delete(call: &Call, PushConfigId { task_id, id }: PushConfigId) -> Result<(), ProtocolError> {
    if is_placeholder(Some(&id)) {
        // For the caller there is no such config, and deleting one of those does nothing.
        return all(call, &task_id).await.map(drop);
    }
    let found = call.core.store.delete_webhook(&call.scope.task(task_id), &id).await.map_err(store_failure)?;
    found.then_some(()).ok_or_else(not_found)
}
