//! Loads the ES modules, CommonJS modules and JSON files that a program imports or requires.

#[cfg(feature = "packages")]
mod manifests;
mod resolve;
mod url;

use std::path::Path;

use propfan::{
    Context, Error, FromJs, Function, ModuleLoader, ModuleSource, Object, Promise, Result, Runtime, SourceText, Value,
};

pub use self::resolve::{RequestKind, resolve};
use self::url::ModuleUrl;
use crate::options::InputType;
use crate::{node, program, source, typescript};

/// Returns the extension of `file` in lower case.
pub fn extension_of(file: &str) -> String {
    Path::new(file).extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// Returns the module type that the extension of `file` declares, or else the `type` of its nearest `package.json`.
pub fn declared_type(cx: &Context, file: &str) -> Result<Option<InputType>> {
    match extension_of(file).as_str() {
        "mjs" | "mts" => return Ok(Some(InputType::Module)),
        "cjs" | "cts" => return Ok(Some(InputType::CommonJs)),
        _ => {}
    }
    let directories = Path::new(file).ancestors().skip(1).take_while(|directory| !directory.ends_with("node_modules"));
    let Some(manifest) = directories.map(|directory| directory.join("package.json")).find(|path| path.is_file()) else {
        return Ok(None);
    };
    let package: Object = read_json(cx, &manifest.to_string_lossy())?;
    Ok(match package.get::<Value>(cx, "type")?.coerce_to_string(cx)?.as_str() {
        "module" => Some(InputType::Module),
        "commonjs" => Some(InputType::CommonJs),
        _ => None,
    })
}

pub fn read_source(cx: &Context, file: &str) -> Result<String> {
    source::read_path(cx, file.as_ref())?
        .map(source::decode)
        .map_err(|error| node::error_with_code(cx, "MODULE_NOT_FOUND", format_args!("Cannot read {file}: {error}")))
}

pub fn read_json<T: FromJs>(cx: &Context, file: &str) -> Result<T> {
    cx.parse_json(file, &read_source(cx, file)?)
}

/// Converts `text`, the contents of `file`, to JavaScript. TypeScript is translated; other files are unchanged.
pub fn to_javascript(file: &str, text: String) -> Result<SourceText> {
    match extension_of(file).as_str() {
        "ts" | "mts" | "cts" => typescript::to_javascript(file, text),
        _ => Ok(text.into()),
    }
}

pub fn compile_commonjs(cx: &Context, file: &str, text: SourceText) -> Result<Function> {
    cx.compile_function(file, &["exports", "require", "module", "__filename", "__dirname"], text)
}

/// Succeeds if `text`, which failed to compile as CommonJS with the error `as_commonjs`, is a valid ES module.
/// Otherwise returns the error of the parse that got further.
fn check_as_module(cx: &Context, file: &str, text: SourceText, as_commonjs: Error) -> Result<()> {
    if as_commonjs.name() != "SyntaxError" {
        return Err(as_commonjs);
    }
    cx.check_module(file, text).map_err(|as_module| program::select_later_error(as_commonjs, as_module))
}

/// Whether `error` is a syntax error on a line that starts with `import` or `export`. The file is then treated as an ES
/// module, and the CommonJS error is not reported.
fn is_at_module_declaration(error: &Error) -> bool {
    let line = error.location().map(|location| location.source_line()).unwrap_or_default();
    error.name() == "SyntaxError" && matches!(line.split([' ', '{', '*']).next(), Some("import" | "export"))
}

/// Compiles `file` for `require`. An ES module fails with `ERR_REQUIRE_ESM`.
pub fn compile_required(cx: &Context, file: &str) -> Result<Function> {
    let require_esm_error = || {
        node::error_with_code(
            cx,
            "ERR_REQUIRE_ESM",
            format_args!("{file} is an ES module: load it with import, not require"),
        )
    };
    let declared = declared_type(cx, file)?;
    if declared == Some(InputType::Module) {
        return Err(require_esm_error());
    }
    let text = to_javascript(file, read_source(cx, file)?)?;
    match compile_commonjs(cx, file, text.clone()) {
        Err(error) if declared.is_none() => {
            check_as_module(cx, file, text, error).and_then(|()| Err(require_esm_error()))
        }
        body => body,
    }
}

/// The name of the main program, if that is an ES module.
struct MainModule(String);

pub fn run_main(runtime: &mut Runtime, name: &str, text: SourceText) -> Result<Promise> {
    runtime.set_state(MainModule(name.into()));
    runtime.run_module(name, text)
}

pub struct Loader {
    /// The type of a file that has no `import` or `export`, and whose extension and package declare no type.
    pub default_type: InputType,
}

impl ModuleLoader for Loader {
    fn resolve(&self, cx: &Context, specifier: &str, referrer: &str) -> Result<String> {
        let ModuleUrl { path, suffix } = ModuleUrl::from_specifier(specifier);
        let path = resolve(cx, &path, &ModuleUrl::from_name(referrer).path, RequestKind::Import)?;
        Ok(ModuleUrl { path, suffix }.into_name())
    }

    fn load(&self, cx: &Context, name: &str) -> Result<ModuleSource> {
        let ModuleUrl { path: file, suffix } = &ModuleUrl::from_name(name);

        if file.starts_with("node:") {
            return node::load_commonjs_loader(cx)?.invoke(cx, "exportsOf", (file,)).map(ModuleSource::Exports);
        }
        if extension_of(file) == "json" {
            // The value is shared with `require`, unless a query or fragment requests a new instance.
            return match suffix.as_str() {
                "" => node::load_commonjs_loader(cx)?.invoke(cx, "load", (file,)).map(ModuleSource::ParsedJson),
                _ => read_source(cx, file).map(ModuleSource::Json),
            };
        }
        let (text, declared) = (to_javascript(file, read_source(cx, file)?)?, declared_type(cx, file)?);
        if declared.unwrap_or(self.default_type) == InputType::Module {
            return Ok(ModuleSource::JavaScript(text));
        }
        match compile_commonjs(cx, file, text.clone()) {
            Err(error) if declared.is_none() => {
                // This test saves most ES modules a second parse.
                if !is_at_module_declaration(&error) {
                    check_as_module(cx, file, text.clone(), error)?;
                }
                Ok(ModuleSource::JavaScript(text))
            }
            body => {
                node::load_commonjs_loader(cx)?.invoke(cx, "deferExports", (file, body?)).map(ModuleSource::Deferred)
            }
        }
    }

    fn initialize_meta(&self, cx: &Context, name: &str, meta: &Object) -> Result<()> {
        let ModuleUrl { path: file, suffix } = ModuleUrl::from_name(name);
        let path = std::path::absolute(&file)?.to_string_lossy().into();
        meta.set(cx, "url", ModuleUrl { path, suffix }.to_url())?;
        meta.set(cx, "filename", &file)?;
        meta.set(cx, "dirname", node::parent_directory(&file))?;
        meta.set(cx, "main", cx.state().is_some_and(|MainModule(main)| main == name))?;
        meta.set_function(cx, "resolve", move |cx: &Context, specifier: String| {
            let ModuleUrl { path, suffix } = ModuleUrl::from_specifier(&specifier);
            resolve::resolve_for_import_meta(cx, &path, &file).map(|path| ModuleUrl { path, suffix }.to_url())
        })
    }
}
