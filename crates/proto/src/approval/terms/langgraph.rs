//! LangGraph's terms (langgraph-api 0.16, langchain 1.7): it asks in an artifact with a part for each
//! interrupt, and wants data `{"resume": …}`.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{
    AnyTerms, Edits, Terms, data_in, kind_of_own_answer, member, most_allowing, object, only_text, only_value,
    wrong_shape, yes_in,
};
use crate::{
    Artifact, Fields, Json, Message, Part,
    approval::{Abilities, CannotDecide, DecisionKind, Question, ToolCall},
};

/// How the description starts that the middleware writes if the author gives none. It only repeats the call.
const STOCK_DESCRIPTION: &str = "Tool execution requires approval\n\nTool: ";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::approval) struct Interrupts(Vec<Interrupt>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Interrupt {
    id: String,
    wants: Wants,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Wants {
    /// `HumanInTheLoopMiddleware`, with all the calls of a model's turn: `{"decisions": […]}`.
    Decisions(Vec<Review>),
    /// The same middleware with an interrupt for each call: the decision alone.
    Decision(Review),
    /// An author's own `interrupt`: any value. `yes` is the one that approves, if that is known.
    Value { yes: Option<Json> },
}

/// One call that the middleware holds back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Review {
    id: String,
    name: String,
    allowed: Allowed,
}

/// The decisions that the author allows for a tool. Any other fails the task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Allowed {
    approve: bool,
    edit: bool,
    reject: bool,
    respond: bool,
}

#[derive(Deserialize)]
struct Action {
    name: String,
    args: Option<Json>,
    description: Option<String>,
}

#[derive(Deserialize)]
struct ReviewConfig {
    action_name: String,
    allowed_decisions: Vec<String>,
}

pub(in crate::approval) fn read(artifact: &Artifact) -> Option<Question> {
    if !artifact.is_question() || artifact.parts.is_empty() {
        return None;
    }
    let mut question = Question::default();
    let mut interrupts = Vec::new();
    for data in artifact.parts.iter().filter_map(Part::as_data) {
        let members: Fields = data.parse().unwrap_or_default();
        let value = members.get("value").unwrap_or(data);
        let wants = read_value(value, members.get("response_schema"), &mut question);
        interrupts.push(Interrupt { id: members.parse("id").unwrap_or_default(), wants });
    }
    question.terms = AnyTerms::LangGraph(Interrupts(interrupts));
    Some(question)
}

fn read_value(value: &Json, schema: Option<&Json>, question: &mut Question) -> Wants {
    let members: Fields = value.parse().unwrap_or_default();
    if let Some(actions) = members.parse::<Vec<Action>>("action_requests").filter(|actions| !actions.is_empty()) {
        let configs: Vec<ReviewConfig> = members.parse("review_configs").unwrap_or_default();
        let allowed: HashMap<_, _> =
            configs.into_iter().map(|config| (config.action_name, Allowed::of(&config.allowed_decisions))).collect();
        let mut reviews = Vec::new();
        for action in actions {
            let allowed = allowed.get(&action.name).copied().unwrap_or(Allowed::USUAL);
            reviews.push(Review::add(action, allowed, question));
        }
        return Wants::Decisions(reviews);
    }
    if members.parse::<String>("type").as_deref() == Some("tool_approval")
        && let Some(allowed) = schema.and_then(Allowed::in_schema)
        && let Ok(action) = value.parse()
    {
        return Wants::Decision(Review::add(action, allowed, question));
    }
    question.show(value.clone());
    question.has_other_asks = true;
    // A request of the middleware that could not be read, such as LangChain.js's, would fail on a "yes".
    let wants_decisions = ["action_requests", "actionRequests"].iter().any(|key| members.get(key).is_some());
    Wants::Value { yes: if wants_decisions { None } else { yes_in(schema) } }
}

impl Allowed {
    const USUAL: Self = Self { approve: true, edit: false, reject: true, respond: false };

    fn of(names: &[String]) -> Self {
        let has = |wanted: &str| names.iter().any(|name| name == wanted);
        Self { approve: has("approve"), edit: has("edit"), reject: has("reject"), respond: has("respond") }
    }

    /// The schema is that of one decision, or has a definition for each.
    fn in_schema(schema: &Json) -> Option<Self> {
        let name_of = |decision: &Json| {
            let properties: Fields = member(decision, "properties")?;
            member::<String>(properties.get("type")?, "const")
        };
        let definitions: Fields = member(schema, "$defs").unwrap_or_default();
        let decisions = definitions.iter().map(|(_, definition)| definition).chain([schema]);
        let names: Vec<String> = decisions.filter_map(name_of).collect();
        (!names.is_empty()).then(|| Self::of(&names))
    }
}

impl Review {
    /// Adds a call to the question. The middleware gives calls no ids, so they are numbered.
    fn add(action: Action, allowed: Allowed, question: &mut Question) -> Self {
        let id = (question.calls.len() + 1).to_string();
        if let Some(description) = action.description.filter(|text| !text.starts_with(STOCK_DESCRIPTION)) {
            question.say(&description);
        }
        question.calls.push(ToolCall { id: id.clone(), name: action.name.clone(), arguments: action.args });
        Self { id, name: action.name, allowed }
    }

    fn approval(&self, edits: &Edits) -> Result<Json, CannotDecide> {
        match edits.get(&self.id) {
            Some(args) if self.allowed.edit => {
                let action = object([("name", Json::of(&self.name)), ("args", args.clone())]);
                Ok(object([("type", "edit".into()), ("edited_action", action)]))
            }
            Some(_) => Err(CannotDecide::NoEdits),
            None if self.allowed.approve => Ok(object([("type", "approve".into())])),
            None => Err(CannotDecide::NoApproval),
        }
    }

    /// The call as an `edit` has it, which may even be of another tool.
    fn edited_by(&self, decision: &Json) -> Option<ToolCall> {
        if member::<String>(decision, "type")? != "edit" {
            return None;
        }
        let action: Action = member(decision, "edited_action")?;
        Some(ToolCall::new(&self.id, action.name, action.args.filter(Json::is_object)?))
    }

    fn classify(&self, decision: &Json) -> Option<DecisionKind> {
        match member::<String>(decision, "type")?.as_str() {
            "approve" if self.allowed.approve => Some(DecisionKind::Approved),
            "edit" if self.allowed.edit => self.edited_by(decision).and(Some(DecisionKind::Approved)),
            "reject" if self.allowed.reject => Some(DecisionKind::Denied),
            "respond" if self.allowed.respond => Some(DecisionKind::Answered),
            _ => None,
        }
    }
}

impl Wants {
    fn reviews(&self) -> &[Review] {
        match self {
            Self::Decisions(reviews) => reviews,
            Self::Decision(review) => std::slice::from_ref(review),
            Self::Value { .. } => &[],
        }
    }

    /// The value to resume with, given the decision for each call.
    fn value(&self, decide: impl Fn(&Review) -> Result<Json, CannotDecide>) -> Result<Json, CannotDecide> {
        match self {
            Self::Decisions(reviews) => {
                let decisions = reviews.iter().map(decide).collect::<Result<Vec<_>, _>>()?;
                Ok(object([("decisions", Json::of(&decisions))]))
            }
            Self::Decision(review) => decide(review),
            Self::Value { yes } => yes.clone().ok_or(CannotDecide::NoApproval),
        }
    }

    fn edited_calls(&self, value: &Json) -> Vec<ToolCall> {
        let decisions = match self {
            Self::Decisions(_) => member(value, "decisions").unwrap_or_default(),
            _ => vec![value.clone()],
        };
        self.reviews().iter().zip(&decisions).filter_map(|(review, decision)| review.edited_by(decision)).collect()
    }

    fn classify(&self, value: &Json) -> Option<DecisionKind> {
        match self {
            Self::Decisions(reviews) => {
                let decisions: Vec<Json> = member(value, "decisions")?;
                if decisions.len() != reviews.len() {
                    return None;
                }
                let kinds = reviews.iter().zip(&decisions).map(|(review, decision)| review.classify(decision));
                most_allowing(&kinds.collect::<Option<Vec<_>>>()?)
            }
            Self::Decision(review) => review.classify(value),
            Self::Value { yes } if yes.as_ref() == Some(value) => Some(DecisionKind::Approved),
            Self::Value { .. } => Some(kind_of_own_answer(value)),
        }
    }
}

/// LangGraph takes an object for a map of interrupts if all its keys look like this.
fn is_interrupt_id(key: &str) -> bool {
    key.len() == 32 && key.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Interrupts {
    fn reviews(&self) -> impl Iterator<Item = &Review> {
        self.0.iter().flat_map(|interrupt| interrupt.wants.reviews())
    }

    /// Each value goes under its interrupt's id, so that it can answer no other.
    fn resume(&self, value_for: impl Fn(&Wants) -> Result<Json, CannotDecide>) -> Result<Message, CannotDecide> {
        let resume = match &self.0[..] {
            [only] if !is_interrupt_id(&only.id) => value_for(&only.wants)?,
            all => {
                let values = all.iter().map(|interrupt| Ok((interrupt.id.as_str(), value_for(&interrupt.wants)?)));
                object(values.collect::<Result<Vec<_>, CannotDecide>>()?)
            }
        };
        Ok(Message::user(Part::data(object([("resume", resume)]))))
    }

    /// Each value in a `resume`, with what its interrupt wants. `None` if one is for no interrupt.
    fn values_in(&self, resume: &Json) -> Option<Vec<(&Wants, Json)>> {
        let by_id = resume.parse::<Fields>().ok();
        if let [only] = &self.0[..]
            && !by_id.as_ref().is_some_and(|map| map.iter().all(|(key, _)| is_interrupt_id(key)))
        {
            return Some(vec![(&only.wants, resume.clone())]);
        }
        let wants: HashMap<_, _> = self.0.iter().map(|interrupt| (interrupt.id.as_str(), &interrupt.wants)).collect();
        by_id?.iter().map(|(id, value)| Some((*wants.get(id)?, value.clone()))).collect()
    }

    fn classify_resume(&self, resume: &Json) -> Option<DecisionKind> {
        let kinds: Option<Vec<_>> =
            self.values_in(resume)?.iter().map(|(wants, value)| wants.classify(value)).collect();
        most_allowing(&kinds?)
    }

    fn wrong_shape(&self) -> CannotDecide {
        let ids: Vec<&str> = self.0.iter().map(|interrupt| interrupt.id.as_str()).collect();
        wrong_shape(format!("the data {{\"resume\": {{ID: …}}}}, with what it allows for each of the ids {ids:?}"))
    }
}

impl Terms for Interrupts {
    fn abilities(&self) -> Abilities {
        let mut wants = self.0.iter().map(|interrupt| &interrupt.wants);
        let lacks_a_yes = wants.clone().any(|wants| matches!(wants, Wants::Value { yes: None }));
        let has_own = wants.any(|wants| matches!(wants, Wants::Value { .. }));
        Abilities {
            approve: !lacks_a_yes && self.reviews().all(|review| review.allowed.approve),
            decline: !has_own && self.reviews().all(|review| review.allowed.reject),
            edit: self.reviews().any(|review| review.allowed.edit),
        }
    }

    fn approve(&self, edits: &Edits) -> Result<Message, CannotDecide> {
        self.resume(|wants| wants.value(|review| review.approval(edits)))
    }

    fn decline(&self, reason: &str) -> Option<Message> {
        if !self.abilities().decline {
            return None;
        }
        let mut rejection = vec![("type", "reject".into())];
        if !reason.is_empty() {
            rejection.push(("message", reason.into()));
        }
        let rejection = object(rejection);
        self.resume(|wants| wants.value(|_| Ok(rejection.clone()))).ok()
    }

    fn classify(&self, answer: &Message) -> Result<Option<DecisionKind>, CannotDecide> {
        // LangGraph's own `command` member outranks the parts, which then no longer tell what is decided.
        if answer.extra.get("command").is_some() {
            return if self.reviews().next().is_none() {
                Ok(Some(DecisionKind::Answered))
            } else {
                Err(self.wrong_shape())
            };
        }
        let resumes: Vec<Json> = data_in(answer).filter_map(|data| member(data, "resume")).collect();
        match &resumes[..] {
            [] => Ok(None),
            [resume] => self.classify_resume(resume).map(Some).ok_or_else(|| self.wrong_shape()),
            _ => Err(self.wrong_shape()),
        }
    }

    fn edited_calls(&self, answer: &Message, _: &[ToolCall]) -> Vec<ToolCall> {
        let resume = data_in(answer).find_map(|data| member(data, "resume"));
        let values = resume.and_then(|resume| self.values_in(&resume)).unwrap_or_default();
        values.iter().flat_map(|(wants, value)| wants.edited_calls(value)).collect()
    }

    fn answer(&self, answer: &Message) -> Result<Option<Message>, CannotDecide> {
        let [only] = &self.0[..] else {
            return Err(if self.abilities().decline { CannotDecide::NotADecision } else { self.wrong_shape() });
        };
        match only.wants.reviews() {
            [] if only_text(answer).is_some() => Ok(None),
            [] => self.resume(|_| only_value(answer)).map(Some),
            // `respond` passes for the tool's result. Where the tool could run instead, "go ahead" would be
            // taken for its output, so only an answer in LangGraph's own shape does that.
            [review] if review.allowed.respond && !review.allowed.approve => {
                let text = only_text(answer).ok_or_else(|| wrong_shape("text"))?;
                let response = object([("type", "respond".into()), ("message", Json::of(&text))]);
                self.resume(|wants| wants.value(|_| Ok(response.clone()))).map(Some)
            }
            _ => Err(CannotDecide::NotADecision),
        }
    }
}
