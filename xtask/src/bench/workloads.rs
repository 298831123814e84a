//! Bundles the sources in benchmarks/ into self-contained scripts that every engine can run.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use yaml_rust2::YamlLoader;

const BUNDLE_FLAGS: [&str; 9] = [
    "--bundle",
    "--format=iife",
    "--platform=browser",
    "--target=esnext",
    "--log-level=error",
    "--external:module",
    "--external:url",
    "--loader:.wasm=binary",
    "--define:process.env.NODE_ENV=\"production\"",
];
const OCTANE_PRELUDE: &str = "var print = function (text) { console.log(text); }, read = function () {};\n";

pub struct Script {
    pub name: String,
    pub path: PathBuf,
    /// The script must run as global code; node and bun would wrap it in a module.
    pub is_global: bool,
}

pub struct Workloads {
    pub sources: PathBuf,
    pub build_directory: PathBuf,
}

impl Workloads {
    /// Prepares the scripts that `selector` names: `SUITE` or `SUITE/PREFIX`.
    pub fn select(&self, selector: &str) -> Result<Vec<Script>> {
        let (suite, prefix) = selector.split_once('/').unwrap_or((selector, ""));
        let mut scripts = match suite {
            "startup" => {
                let path = self.build_directory.join("hello.js");
                fs::write(&path, "console.log(\"hello\");\n")?;
                vec![Script { name: "hello".into(), path, is_global: false }]
            }
            "octane" | "classic" => self.prepare_octane(suite == "classic")?,
            "libs" | "libs-cold" | "optimizer" | "vector" | "wasm" | "wasm-cold" => {
                self.bundle_suite(suite.trim_end_matches("-cold"), suite.ends_with("-cold"))?
            }
            _ => bail!("there is no suite named {suite}"),
        };
        scripts.retain(|script| script.name.starts_with(prefix));
        ensure!(!scripts.is_empty(), "there is no workload {selector}");
        Ok(scripts)
    }

    /// Returns the directory of a copy of `suite` with its npm packages installed. It is keyed by a hash of the suite's
    /// files.
    fn install_suite(&self, suite: &str) -> Result<PathBuf> {
        let (files, mut hasher) = (list_files(&self.sources.join(suite))?, DefaultHasher::new());
        files.iter().try_for_each(|file| fs::read(file).map(|bytes| bytes.hash(&mut hasher)))?;
        let copy = self.build_directory.join(format!("{suite}-{:016x}", hasher.finish()));
        if !copy.join("out").exists() {
            fs::create_dir_all(&copy)?;
            for file in &files {
                fs::copy(file, copy.join(file.file_name().unwrap_or_default()))?;
            }
            run_checked(Command::new("npm").args(["install", "--silent", "--ignore-scripts"]).current_dir(&copy))?;
            fs::create_dir(copy.join("out"))?;
        }
        Ok(copy)
    }

    fn prepare_octane(&self, only_classic: bool) -> Result<Vec<Script>> {
        let directory = self.install_suite("octane")?;
        let read = |name: &str| fs::read_to_string(directory.join(name));
        let programs = YamlLoader::load_from_str(&read("programs.json")?)?.pop().and_then(|json| json.into_hash());
        let mut scripts = Vec::new();
        for (name, program) in programs.context("programs.json is not an object")? {
            if only_classic && program["classic"].is_badvalue() {
                continue;
            }
            let name = name.into_string().unwrap_or_default();
            let files = program["files"].as_vec().into_iter().flatten().filter_map(|file| file.as_str());
            let mut parts = vec![OCTANE_PRELUDE.to_owned()];
            for file in std::iter::once("base").chain(files) {
                parts.push(read(&format!("node_modules/benchmark-octane/lib/octane/{file}.js"))?);
            }
            let rounds = program["rounds"].as_i64().with_context(|| format!("{name} has no rounds"))?;
            parts.push(read("driver.js")?.replace("ROUNDS", &rounds.to_string()));
            let path = directory.join(format!("out/{name}.js"));
            fs::write(&path, parts.join("\n;"))?;
            scripts.push(Script { name, path, is_global: true });
        }
        Ok(scripts)
    }

    /// Bundles each file of `suite` that starts with `// rounds: COLD WARM`. `cold` selects the round count.
    fn bundle_suite(&self, suite: &str, cold: bool) -> Result<Vec<Script>> {
        let (directory, mut scripts) = (self.install_suite(suite)?, Vec::new());
        for file in list_files(&directory)? {
            let text = fs::read_to_string(&file)?;
            let header = text.strip_prefix("// rounds:");
            let Some(rounds) = header.and_then(|rest| rest.split_whitespace().nth(usize::from(!cold))) else {
                continue;
            };
            let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let path = directory.join(format!("out/{name}-{rounds}.js"));
            if !path.exists() {
                let flags = [format!("--define:ROUNDS={rounds}"), format!("--outfile={}", path.display())];
                let mut esbuild = Command::new(directory.join("node_modules/.bin/esbuild"));
                run_checked(esbuild.arg(&file).args(flags).args(BUNDLE_FLAGS).current_dir(&directory))?;
            }
            scripts.push(Script { name, path, is_global: false });
        }
        Ok(scripts)
    }
}

pub fn list_files(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = directory.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|path| path.is_file());
    files.sort();
    Ok(files)
}

/// Runs `command`, and fails unless it exits successfully.
pub fn run_checked(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed: {status}");
    Ok(())
}
