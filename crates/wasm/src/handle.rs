//! A handle on one task.

use std::{cell::RefCell, rc::Rc};

use a2ax_fleet::{Pause, Sent, TaskHandle};
use futures_util::{FutureExt, StreamExt};
use wasm_bindgen::prelude::*;

use crate::{
    call::{Call, Stream, json, parse},
    decision,
    failure::Failure,
    fleet_cache::snapshot_json,
    settings::send_message,
    topics::paced,
    view::{ApprovalView, open_approval},
};

#[wasm_bindgen]
#[derive(Clone)]
pub struct Handle {
    task: TaskHandle,
    /// The pause that the application was last shown. Its decision is for that one, however late or often it comes.
    shown: Rc<RefCell<Option<Pause>>>,
}

impl Handle {
    pub fn new(task: TaskHandle) -> Self {
        Self { task, shown: Rc::default() }
    }

    fn pause(&self) -> Pause {
        self.shown.borrow().clone().unwrap_or_else(|| Pause::of(&self.task.outline().task))
    }
}

#[wasm_bindgen]
impl Handle {
    pub fn id(&self) -> String {
        self.task.id()
    }

    pub fn state(&self) -> String {
        json(&self.task.state())
    }

    pub fn snapshot(&self, with_artifacts: bool) -> String {
        snapshot_json(&if with_artifacts { self.task.snapshot() } else { self.task.outline() })
    }

    pub fn snapshots(&self) -> Stream {
        let task = self.task.clone();
        let changes = task.changes().map(|change| change.map_err(Failure::from)).boxed_local();
        let copy = move || std::future::ready(json(&task.snapshot().task)).boxed_local();
        Stream::new(paced(changes, Box::new(copy)))
    }

    pub fn events(&self) -> Stream {
        Stream::of_results(self.task.subscribe())
    }

    pub fn chunks(&self, artifact_id: &str) -> Stream {
        Stream::of_results(self.task.read_artifact(artifact_id))
    }

    pub fn approval(&self) -> String {
        let approval = open_approval(&self.task);
        if let Some(approval) = &approval {
            self.shown.replace(Some(approval.pause.clone()));
        }
        json(&approval.map(ApprovalView::from))
    }

    pub fn settled(&self) -> Call {
        let handle = self.clone();
        Call::json(async move {
            let task = handle.task.settled().await?;
            handle.shown.replace(Some(Pause::of(&task)));
            Ok(task)
        })
    }

    pub fn result(&self) -> Call {
        let task = self.task.clone();
        Call::json(async move { Ok(task.result().await?) })
    }

    pub fn answer(&self) -> Call {
        let sent = Sent::Task(self.task.clone());
        Call::new(async move { Ok(sent.answer().await?.into()) })
    }

    pub fn decide(&self, by: String, decision: &str) -> Result<Call, Failure> {
        let decision = decision::read(decision)?;
        let pause = self.pause();
        let handle = self.clone();
        Ok(Call::json(async move {
            handle.task.decide_on(pause, &by, decision).await?;
            Ok(handle.task.state())
        }))
    }

    pub fn respond(&self, by: String, send: &str) -> Result<Call, Failure> {
        let send = send_message(send)?;
        let pause = self.pause();
        let handle = self.clone();
        Ok(Call::json(async move {
            handle.task.respond_to(pause, &by, send).await?;
            Ok(())
        }))
    }

    pub fn cancel(&self) -> Call {
        let task = self.task.clone();
        Call::json(async move { Ok(task.cancel().await?) })
    }

    pub fn refresh(&self) -> Call {
        let task = self.task.clone();
        Call::json(async move { Ok(task.refresh().await?) })
    }

    pub fn artifact(&self, id: String) -> Call {
        let task = self.task.clone();
        Call::json(async move { Ok(task.artifact(&id).await?) })
    }

    #[wasm_bindgen(js_name = detachArtifact)]
    pub fn detach_artifact(&self, id: &str) -> String {
        json(&self.task.detach_artifact(id))
    }

    #[wasm_bindgen(js_name = evictArtifacts)]
    pub fn evict_artifacts(&self) {
        self.task.evict_artifacts();
    }

    #[wasm_bindgen(js_name = registerPush)]
    pub fn register_push(&self, config: &str) -> Result<Call, Failure> {
        let config = parse("the push config", config)?;
        let task = self.task.clone();
        Ok(Call::json(async move { Ok(task.register_push(config).await?) }))
    }
}
