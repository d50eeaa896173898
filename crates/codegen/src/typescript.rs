//! The module in TypeScript.

use a2ax_proto::{AgentCard, AgentSkill};

use crate::{
    skill::{self, Skill},
    text::{quoted, with_margin},
};

/// The choices for a TypeScript module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeScript {
    /// Whether to add a React hook `useX` for each skill.
    pub hooks: bool,
    /// The client's module, `@a2ax/client` by default.
    pub import_from: String,
    /// The hooks' module, `@a2ax/client/react` by default.
    pub react_import_from: String,
}

impl Default for TypeScript {
    fn default() -> Self {
        Self { hooks: false, import_from: "@a2ax/client".into(), react_import_from: "@a2ax/client/react".into() }
    }
}

pub fn items(card: &AgentCard, skills: &[Skill], options: &TypeScript) -> Vec<String> {
    // The imports are namespaces, since a skill's own function may be called `sendSkill` or `useSkillTask`.
    let mut imports = format!("import * as a2ax from {};\n", quoted(&options.import_from));
    if options.hooks {
        imports += &format!("import * as hooks from {};\n", quoted(&options.react_import_from));
    }
    let entries: String = skill::one_per_id(skills).map(entry).collect();
    let record = format!("{}export const skills = {{\n{entries}}} as const;\n", docs(skill::about_agent(card)));
    let mut items = vec![imports, record, "export type SkillId = keyof typeof skills;\n".into()];
    for skill in skills {
        let docs = docs(skill.about());
        let name = &skill.name.pascal;
        let id = quoted(&skill.listed.id);
        items.push(format!(
            "{docs}export function send{name}<Result>(
  sender: a2ax.Sender<Result>,
  agent: string,
  input: a2ax.Input,
  options?: Omit<a2ax.SendOptions, \"skillId\">,
): Promise<Result> {{
  return a2ax.sendSkill(sender, agent, {id}, input, options);
}}
"
        ));
        if options.hooks {
            items.push(format!(
                "/** Sends as {{@link send{name}}} does, and follows the task. */
export function use{name}(agent: string): hooks.SkillTask<{id}> {{
  return hooks.useSkillTask(agent, {id});
}}
"
            ));
        }
    }
    items
}

fn entry(skill: &AgentSkill) -> String {
    // In an object literal, a plain `__proto__` key sets the prototype. A computed key does not.
    let key = if skill.id == "__proto__" { format!("[{}]", quoted(&skill.id)) } else { quoted(&skill.id) };
    let tags: Vec<_> = skill.tags.iter().map(|tag| quoted(tag)).collect();
    let tags = tags.join(", ");
    let name = quoted(&skill.name);
    let description = quoted(&skill.description);
    format!("  {key}: {{\n    name: {name},\n    description: {description},\n    tags: [{tags}],\n  }},\n")
}

fn docs(about: Vec<String>) -> String {
    if about.is_empty() {
        return String::new();
    }
    format!("/**\n{} */\n", with_margin(" *", about.iter().map(|line| escaped_for_comment(line))))
}

/// Editors show a comment as Markdown, so these escapes read as the card's own characters.
fn escaped_for_comment(line: &str) -> String {
    let mut escaped = String::new();
    for letter in line.chars() {
        match letter {
            // Compilers obey `@internal` and `#__NO_SIDE_EFFECTS__` even after a backslash.
            '@' => escaped.push_str("&#64;"),
            '_' if escaped.ends_with('#') => escaped.push_str("\\_"),
            '/' if escaped.ends_with('*') => escaped.push_str("\\/"),
            '\\' | '*' | '<' | '[' | '`' | '&' => escaped.extend(['\\', letter]),
            _ => escaped.push(letter),
        }
    }
    escaped
}
