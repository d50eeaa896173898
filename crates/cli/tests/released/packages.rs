//! The packages, features and examples that the manual names.

use std::process::Command;

use serde_json::Value;

use crate::has_keys;

#[test]
fn packages_keep_their_features_and_examples() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    let workspace: Value = serde_json::from_slice(&cargo.output().unwrap().stdout).unwrap();
    let package = |name: &str| {
        let found = workspace["packages"].as_array().unwrap().iter().find(|package| package["name"] == name);
        found.unwrap_or_else(|| panic!("there is no package {name}"))
    };

    has_keys(&package("a2ax")["features"], "grpc server hub sqlite postgres webhook codegen testkit");

    for (name, feature) in [("a2ax-client", "grpc"), ("a2ax-server", "grpc"), ("a2ax-server", "sqlite")] {
        let defaults = package(name)["features"]["default"].as_array().unwrap();
        assert!(defaults.contains(&feature.into()), "{feature} is no longer a default of {name}");
    }
    for (name, target) in [("a2ax", "01_hello_task"), ("a2ax-client", "watch"), ("a2ax-cli", "a2ax")] {
        let targets = package(name)["targets"].as_array().unwrap();
        assert!(targets.iter().any(|found| found["name"] == target), "{name} has no {target}");
    }
}
