//! Parses the front matter of one test262 test, runs the test and verifies its outcome, as test262's INTERPRETING.md
//! specifies.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use yaml_rust2::YamlLoader;

use super::process::Runner;
use crate::engine::Outcome;

const UNCAUGHT_ERROR: i32 = 1;

pub struct Case {
    path: PathBuf,
    text: String,
    includes: Vec<PathBuf>,
    flags: Vec<String>,
    pub features: Vec<String>,
    /// The name of the error that a negative test must throw.
    expected_error: Option<String>,
}

impl Case {
    pub fn read(checkout: &Path, name: &str) -> Result<Case> {
        let path = checkout.join("test").join(name);
        let text = fs::read_to_string(&path)?;
        let front_matter =
            text.split_once("/*---").and_then(|(_, rest)| rest.split_once("---*/")).context("no front matter")?.0;
        let metadata = YamlLoader::load_from_str(front_matter)?.pop().context("empty front matter")?;
        let list = |key: &str| -> Vec<String> {
            metadata[key].clone().into_iter().filter_map(|item| item.into_string()).collect()
        };
        let flags = list("flags");
        let mut includes = Vec::new();
        if !flags.iter().any(|flag| flag == "raw") {
            includes.extend(["assert.js", "sta.js"].map(String::from));
            includes.extend(flags.iter().filter(|&flag| flag == "async").map(|_| "doneprintHandle.js".to_owned()));
            includes.extend(list("includes"));
        }
        Ok(Case {
            includes: includes.iter().map(|name| checkout.join("harness").join(name)).collect(),
            features: list("features"),
            expected_error: metadata["negative"]["type"].as_str().map(String::from),
            path,
            text,
            flags,
        })
    }

    fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|it| it == flag)
    }

    /// Runs the test in each mode that applies (only the first if `one_mode`), and describes the first failure.
    pub fn first_failure(&self, runner: &Runner, one_mode: bool) -> Result<Option<String>> {
        let as_written = !self.has_flag("onlyStrict");
        let made_strict =
            !(self.has_flag("noStrict") || self.has_flag("raw") || self.has_flag("module") || one_mode && as_written);
        for (applies, strict) in [(as_written, false), (made_strict, true)] {
            if applies && let Some(reason) = self.verify_outcome(&self.run(runner, strict)?) {
                return Ok(Some(if strict { format!("in strict mode: {reason}") } else { reason }));
            }
        }
        Ok(None)
    }

    fn run(&self, runner: &Runner, strict: bool) -> Result<Outcome> {
        let input_type = if self.has_flag("module") { "--input-type=module" } else { "--input-type=script" };
        let mut arguments = vec![input_type.to_owned()];
        arguments.extend(self.has_flag("CanBlockIsFalse").then(|| "--no-blocking".into()));
        arguments.extend(self.includes.iter().map(|include| format!("--include={}", include.display())));
        arguments.extend((!strict).then(|| self.path.display().to_string()));
        let input = strict.then(|| format!("\"use strict\";\n{}", self.text));
        // A program on standard input resolves its imports against the working directory.
        runner.run(&arguments, self.path.parent().context("the test has no parent directory")?, input.as_deref())
    }

    /// Returns a description of the failure, or `None` if `outcome` is what the test expects.
    fn verify_outcome(&self, outcome: &Outcome) -> Option<String> {
        let Outcome { status, output } = outcome;
        let names_error = |line: &&str, name: &str| line.trim_start_matches("Uncaught ").starts_with(name);
        let passed = match &self.expected_error {
            Some(name) => status.code() == Some(UNCAUGHT_ERROR) && output.lines().any(|line| names_error(&line, name)),
            None if self.has_flag("async") => status.success() && output.trim_end() == "Test262:AsyncTestComplete",
            None => status.success(),
        };
        let is_message = |line: &&str| {
            line.contains("panicked")
                || line.split(':').next().is_some_and(|head| head.ends_with("Error") || head == "Test262")
        };
        let message = output.lines().find(is_message).or(output.lines().next_back()).unwrap_or("no output");
        let expectation = self.expected_error.as_ref().map(|name| format!("expected a {name}; ")).unwrap_or_default();
        (!passed).then(|| format!("{expectation}{status}: {message:.200}"))
    }
}
