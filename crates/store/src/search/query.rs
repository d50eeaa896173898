//! The queries of the [`SearchIndex`](crate::SearchIndex), and what they ask of a document. Pure.

use std::{ops::Range, sync::Arc};

use a2ax_proto::{TaskState, Timestamp};

use super::{
    term::{Kind, Term},
    words::{Grams, for_each_word},
};
use crate::Scope;

/// Every state that a document can have.
const STATES: [TaskState; 8] = {
    use TaskState::*;
    [Submitted, Working, InputRequired, AuthRequired, Completed, Failed, Canceled, Rejected]
};

/// Which scopes a query looks in. By default, all.
#[derive(Clone, Debug, Default)]
pub struct Owners {
    /// Only this caller's.
    pub caller: Option<Arc<str>>,
    /// Only those of these agents.
    pub agents: Option<Vec<String>>,
    /// Only those of these tenants.
    pub tenants: Option<Vec<String>>,
}

impl Owners {
    /// Whether it is one of them.
    pub fn include(&self, scope: &Scope) -> bool {
        let is_among = |names: &Option<Vec<String>>, name: &str| {
            names.as_ref().is_none_or(|names| names.iter().any(|listed| listed == name))
        };
        self.caller.as_ref().is_none_or(|caller| *caller == scope.caller)
            && is_among(&self.agents, &scope.agent)
            && is_among(&self.tenants, &scope.tenant)
    }
}

/// Which tasks and direct replies to find. Each field that is set must hold.
#[derive(Clone, Debug)]
pub struct SearchQuery {
    /// Words that must all have been asked or answered, or else the id of a task or a context. It has no syntax.
    pub text: Option<String>,
    /// Only the one with this id.
    pub id: Option<String>,
    /// Only those of this conversation.
    pub context_id: Option<String>,
    /// Only theirs. Names are compared by a hash, so check a result's scope before showing it.
    pub owners: Owners,
    /// Only those in one of these states. A direct reply counts as completed.
    pub states: Option<Vec<TaskState>>,
    /// Only those made at this time or later.
    pub since: Option<Timestamp>,
    /// Only those made before this time.
    pub until: Option<Timestamp>,
    /// Only those that arrived before the [match](crate::Match::position) with this position.
    pub before: Option<i64>,
    /// At most this many.
    pub limit: usize,
}

impl Default for SearchQuery {
    fn default() -> Self {
        Self {
            text: None,
            id: None,
            context_id: None,
            owners: Owners::default(),
            states: None,
            since: None,
            until: None,
            before: None,
            limit: 50,
        }
    }
}

impl SearchQuery {
    pub(crate) fn condition(&self) -> Condition {
        let named = |kind, name: &str| Condition::Has(Term::new(kind, name));
        let any_named = |kind, names: &[String]| Condition::any(names.iter().map(|name| named(kind, name)));
        let any_state = |states: &[TaskState]| Condition::any(states.iter().map(|state| Term::state(*state).into()));
        let text = self.text.as_deref().map(str::trim).filter(|text| !text.is_empty());
        // A server's own ids are UUIDs in lower case, which other programs may show in capitals.
        let has_id = |kind, id: &str| Condition::any([named(kind, id), named(kind, &id.to_lowercase())]);
        let filters = [
            text.map(|text| Condition::any([all_words(text), has_id(Kind::Id, text), has_id(Kind::Context, text)])),
            self.id.as_deref().map(|id| has_id(Kind::Id, id)),
            self.context_id.as_deref().map(|id| has_id(Kind::Context, id)),
            self.owners.caller.as_deref().map(|caller| named(Kind::Caller, caller)),
            self.owners.agents.as_deref().map(|agents| any_named(Kind::Agent, agents)),
            self.owners.tenants.as_deref().map(|tenants| any_named(Kind::Tenant, tenants)),
            self.states.as_deref().map(any_state),
        ];
        let filters = Vec::from_iter(filters.into_iter().flatten());
        // A full-text index has no query for everything.
        if filters.is_empty() { any_state(&STATES) } else { Condition::All(filters) }
    }

    /// In microseconds since the Unix epoch.
    pub(crate) fn created(&self) -> Range<i64> {
        self.since.map_or(i64::MIN, Timestamp::as_microsecond)..self.until.map_or(i64::MAX, Timestamp::as_microsecond)
    }
}

/// A text without words, such as `???`, matches nothing.
fn all_words(text: &str) -> Condition {
    let mut terms = Vec::new();
    for_each_word(text, Grams::Longest, |word, _| terms.push(Term::new(Kind::Word, word)));
    terms.sort_unstable();
    terms.dedup();
    if terms.is_empty() { Term::NONE.into() } else { Condition::All(terms.into_iter().map(Condition::Has).collect()) }
}

/// What a document's terms must be like. No list is empty.
pub(crate) enum Condition {
    Has(Term),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl From<Term> for Condition {
    fn from(term: Term) -> Self {
        Self::Has(term)
    }
}

impl Condition {
    fn any(choices: impl IntoIterator<Item = Self>) -> Self {
        let choices = Vec::from_iter(choices);
        if choices.is_empty() { Term::NONE.into() } else { Self::Any(choices) }
    }

    pub fn holds_for(&self, sorted: &[Term]) -> bool {
        match self {
            Self::Has(term) => sorted.binary_search(term).is_ok(),
            Self::All(conditions) => conditions.iter().all(|condition| condition.holds_for(sorted)),
            Self::Any(conditions) => conditions.iter().any(|condition| condition.holds_for(sorted)),
        }
    }

    /// In the query language that has these operators.
    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    pub fn spelled(&self, and: &str, or: &str) -> String {
        let (conditions, operator) = match self {
            Self::Has(term) => return term.to_string(),
            Self::All(conditions) => (conditions, and),
            Self::Any(conditions) => (conditions, or),
        };
        let operands = Vec::from_iter(conditions.iter().map(|condition| condition.spelled(and, or)));
        format!("({})", operands.join(operator))
    }
}

/// Which conversations to list.
#[derive(Clone, Debug)]
pub struct ConversationQuery {
    /// Only theirs.
    pub owners: Owners,
    /// Only those that come after this place in the list, which is to say older ones.
    pub after: Option<ConversationCursor>,
    /// At most this many.
    pub limit: usize,
}

impl ConversationQuery {
    pub(crate) fn upper_bound(&self) -> ConversationCursor {
        self.after.unwrap_or(ConversationCursor { updated: i64::MAX, number: i64::MAX })
    }
}

/// A place in a list of conversations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConversationCursor {
    /// When the conversation was last active, in microseconds since the Unix epoch.
    pub updated: i64,
    /// Tells it from the other conversations.
    pub number: i64,
}
