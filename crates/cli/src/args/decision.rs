//! The flags that approve or deny a question, where a message would answer it.

use clap::{Args, Parser};

#[derive(Args, Default)]
#[command(about = None, long_about = None)]
pub struct DecisionFlags {
    /// Approve the question's tool calls, or say yes to it
    #[arg(long, help_heading = "Decision")]
    pub approve: bool,
    /// Approve with these arguments in place of all of a call's own; N is its number among several (repeatable)
    #[arg(long, value_name = "[N=]JSON|@PATH", help_heading = "Decision")]
    pub arguments: Vec<String>,
    /// Deny the question for this reason, or - for standard input
    #[arg(long, value_name = "REASON", conflicts_with_all = ["approve", "arguments"], help_heading = "Decision")]
    pub deny: Option<String>,
}

impl DecisionFlags {
    pub fn is_given(&self) -> bool {
        self.approve || !self.arguments.is_empty() || self.deny.is_some()
    }
}

/// Answer with text, data and files, or approve with changed arguments
#[derive(Parser)]
#[command(name = "/reply", no_binary_name = true, disable_help_flag = true)]
pub struct ChatReply {
    pub text: Vec<String>,
    #[arg(long = "file")]
    pub files: Vec<String>,
    #[arg(long, allow_negative_numbers = true)]
    pub data: Vec<String>,
    #[command(flatten)]
    pub decision: DecisionFlags,
}
