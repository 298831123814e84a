//! The seed corpus of the fuzzer.

use std::fs;
use std::path::{Path, PathBuf};

/// Returns the project's own scripts and, in a timed run, those in the test262 directories `in_test262`.
pub fn scripts(in_test262: &[&str]) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut directories = Vec::from(["crates", "examples"].map(|name| root.join(name)));
    let cached = || Some(std::env::home_dir()?.join(".cache/propfan/test262"));
    if super::time_budget().is_some()
        && let Some(test262) = std::env::var_os("TEST262_DIR").map(PathBuf::from).or_else(cached)
    {
        directories.extend(in_test262.iter().map(|name| test262.join("test").join(name)).filter(|it| it.is_dir()));
    }
    let mut files = Vec::new();
    while let Some(directory) = directories.pop() {
        for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                directories.push(path);
            } else if path.extension().is_some_and(|it| it == "js" || it == "mjs") {
                files.push(path);
            }
        }
    }
    files.sort();
    let without_front_matter = |text: &str| text.rsplit("---*/").next().unwrap_or(text).to_owned();
    files.iter().map(|path| without_front_matter(&String::from_utf8_lossy(&fs::read(path).unwrap()))).collect()
}
