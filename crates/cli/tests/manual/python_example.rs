//! Checks that the README's Python agent is the example that the end-to-end tests install and serve.

use crate::page::{self, blocks};

#[test]
fn the_readme_opens_with_the_python_example_that_is_run() {
    let readme = page::read("README.md");
    let example = page::read("examples/python/shout.py");
    assert_eq!(blocks(&readme, "python").first(), Some(&format!("# app.py\n{example}").as_str()));
}
