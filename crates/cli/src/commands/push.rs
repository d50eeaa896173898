use a2ax_client::Client;
use a2ax_proto::{Fields, ListPushConfigs, PushAuthentication, PushConfig, PushConfigId, PushConfigPage};

use super::task::PageTokens;
use crate::{
    args::Push,
    failure::Failure,
    output::{Output, describe},
};

pub async fn run(command: Push, client: &Client, output: &Output) -> Result<(), Failure> {
    let print = |config: PushConfig| output.value(&config, || describe::push_configs(std::slice::from_ref(&config)));
    match command {
        Push::Create { task_id, webhook, id, token, auth_credentials, auth_scheme } => {
            let authentication =
                auth_credentials.map(|secret| PushAuthentication { scheme: auth_scheme, credentials: Some(secret) });
            let config = PushConfig { id, task_id: Some(task_id), token, authentication, ..PushConfig::new(webhook) };
            print(client.create_push_config(config).await?)
        }
        Push::Get { task_id, id } => print(client.get_push_config(PushConfigId { task_id, id }).await?),
        Push::List { task_id } => {
            let (mut all, mut tokens) = (PushConfigPage::default(), PageTokens::default());
            let mut list = ListPushConfigs { task_id, ..ListPushConfigs::default() };
            loop {
                let page = client.list_push_configs(list.clone()).await?;
                all.configs.extend(page.configs);
                let Some(token) = page.next_page_token else { break };
                list.page_token = Some(tokens.check(token)?);
            }
            output.value(&all, || describe::push_configs(&all.configs))
        }
        Push::Delete { task_id, id } => {
            client.delete_push_config(PushConfigId { task_id, id }).await?;
            output.value(&Fields::default(), String::new)
        }
    }
}
