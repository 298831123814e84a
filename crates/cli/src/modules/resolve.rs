//! Resolves a module specifier to a file path or a `node:` module name.

use std::path::{Component, Path, PathBuf};

use propfan::{Context, Error, Result};

use crate::node;

/// Limits on the importer's directory and the specifier together. The resolver recurses for each component, and stores
/// a copy of each prefix.
const MAX_PATH_BYTES: usize = 4096;
const MAX_PATH_COMPONENTS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RequestKind {
    Import,
    Require,
}

impl RequestKind {
    fn not_found_error(self, cx: &Context, message: impl std::fmt::Display) -> Error {
        let code = if self == RequestKind::Import { "ERR_MODULE_NOT_FOUND" } else { "MODULE_NOT_FOUND" };
        node::error_with_code(cx, code, message)
    }
}

/// Returns a canonical path, or the name of a supported `node:` module.
pub fn resolve(cx: &Context, specifier: &str, referrer: &str, request: RequestKind) -> Result<String> {
    let name = find_module(cx, specifier, referrer, request)?;
    if name.strip_prefix("node:").is_some_and(|bare| node::module_name(bare).is_none()) {
        node::load_public_module(cx, &name).map_err(|missing| request.not_found_error(cx, missing.message()))?;
    }
    Ok(name)
}

/// Implements `import.meta.resolve`. A path need not exist, and may name a directory.
pub fn resolve_for_import_meta(cx: &Context, specifier: &str, referrer: &str) -> Result<String> {
    if !is_path(specifier) {
        return find_module(cx, specifier, referrer, RequestKind::Import);
    }
    let mut path = PathBuf::new();
    for component in std::path::absolute(node::parent_directory(referrer))?.join(specifier).components() {
        match component {
            Component::ParentDir => _ = path.pop(),
            _ => path.push(component),
        }
    }
    let mut path = path.canonicalize().unwrap_or(path);
    if matches!(specifier.rsplit('/').next(), Some("" | "." | "..")) {
        path.push("");
    }
    Ok(path.to_string_lossy().into())
}

fn is_path(specifier: &str) -> bool {
    specifier.starts_with('/') || matches!(specifier.split('/').next(), Some("." | ".."))
}

fn find_module(cx: &Context, specifier: &str, referrer: &str, request: RequestKind) -> Result<String> {
    if let Some(name) = node::module_name(specifier).or(specifier.starts_with("node:").then_some(specifier)) {
        return Ok(name.into());
    }
    let directory = std::path::absolute(node::parent_directory(referrer))?;
    if directory.as_os_str().len() + specifier.len() > MAX_PATH_BYTES
        || directory.iter().count() + specifier.split('/').count() > MAX_PATH_COMPONENTS
    {
        let limit = format!("a path has at most {MAX_PATH_BYTES} bytes and {MAX_PATH_COMPONENTS} components");
        return Err(
            request.not_found_error(cx, format_args!("Cannot find module '{specifier:.80}' from {referrer}: {limit}"))
        );
    }
    let exact = directory.join(specifier).canonicalize().ok().filter(|path| is_path(specifier) && path.is_file());
    let found = exact.map_or_else(|| search_packages(&directory, specifier, request), Ok).map_err(|reason| {
        request.not_found_error(cx, format_args!("Cannot find module '{specifier}' from {referrer}{reason}"))
    })?;
    Ok(found.to_string_lossy().into())
}

/// Runs node's resolution algorithm from `directory`. An error is a suffix for the "Cannot find module" message.
#[cfg(feature = "packages")]
fn search_packages(directory: &Path, specifier: &str, request: RequestKind) -> Result<PathBuf, String> {
    use std::cell::RefCell;

    use oxc_resolver::{FileSystem, ResolveError, ResolveOptions, ResolverGeneric};

    use super::manifests::{MAX_COMPONENTS, ValidatingFileSystem};

    struct CachedResolver {
        resolver: ResolverGeneric<ValidatingFileSystem>,
        files: ValidatingFileSystem,
        use_count: usize,
    }

    const MAX_USES: usize = 4096;
    thread_local! {
        /// Indexed by `RequestKind`.
        static RESOLVERS: RefCell<[Option<CachedResolver>; 2]> = const { RefCell::new([None, None]) };
    }

    if !is_path(specifier) && specifier.split('/').count() > MAX_COMPONENTS {
        return Err(format!(": a package's specifier has at most {MAX_COMPONENTS} components"));
    }
    let list = |items: &[&str]| items.iter().map(|&item| item.to_owned()).collect();
    let options = || ResolveOptions {
        // The "node" condition is omitted: the files that packages export under it need modules that this command
        // lacks.
        condition_names: list(&["propfan", if request == RequestKind::Import { "import" } else { "require" }]),
        extensions: list(&[".js", ".json", ".ts"]),
        extension_alias: [(".js", ".ts"), (".mjs", ".mts"), (".cjs", ".cts")]
            .map(|(js, ts)| (js.into(), list(&[js, ts])))
            .into(),
        builtin_modules: true,
        ..ResolveOptions::default()
    };
    // A resolver caches every path that it tries. The cache is outside the heap limit and misses newly created files,
    // so the resolver is replaced after `MAX_USES` lookups and after any failure.
    let found = RESOLVERS.with_borrow_mut(|resolvers| {
        let cached = &mut resolvers[request as usize];
        if let Some(CachedResolver { resolver, files, use_count: uses }) =
            cached.as_mut().filter(|cached| cached.use_count < MAX_USES)
        {
            *uses += 1;
            if let (found @ Ok(_), None) = (resolver.resolve(directory, specifier), files.validation_error()) {
                return Ok(found);
            }
        }
        let files = ValidatingFileSystem::new();
        let resolver = ResolverGeneric::new_with_file_system(files.clone(), options());
        let CachedResolver { resolver, files, .. } = cached.insert(CachedResolver { resolver, files, use_count: 0 });
        let found = resolver.resolve(directory, specifier);
        files.validation_error().map_or(Ok(found), |reason| Err(format!(": {reason}")))
    })?;
    match found {
        // The specifier's own query and fragment were already removed, so a `?` or `#` here is part of the file name.
        Ok(resolution) if resolution.query().or(resolution.fragment()).is_some() => Err(String::new()),
        Ok(resolution) => Ok(resolution.into_path_buf()),
        Err(ResolveError::Builtin { resolved, .. }) => Ok(resolved.into()),
        Err(ResolveError::NotFound(_) | ResolveError::ExtensionAlias(..)) => Err(String::new()),
        Err(error) => Err(format!(": {error}")),
    }
}

#[cfg(not(feature = "packages"))]
fn search_packages(_: &Path, _: &str, _: RequestKind) -> Result<PathBuf, String> {
    Err(": built without the `packages` feature, this command takes only exact paths".into())
}
