//! Converts between import specifiers, module names and `file:` URLs.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

const SCHEME: &str = "file://";

/// The path of a module, and the suffix that distinguishes instances of the same file.
pub struct ModuleUrl {
    /// Not percent-encoded. It may be a `node:` name or, before resolution, a package name.
    pub path: String,
    /// The query and the fragment, with their `?` and `#`.
    pub suffix: String,
}

impl ModuleUrl {
    pub fn from_specifier(specifier: &str) -> ModuleUrl {
        let text = specifier.strip_prefix(SCHEME).unwrap_or(specifier);
        // A leading `#` names an entry of a package's `imports`.
        let end = text.match_indices(['?', '#']).map(|(index, _)| index).find(|&index| index > 0);
        let end = if text.starts_with("node:") { None } else { end };
        let (path, suffix) = text.split_at(end.unwrap_or(text.len()));
        ModuleUrl { path: percent_decode_str(path).decode_utf8_lossy().into(), suffix: suffix.into() }
    }

    /// The inverse of [`Self::into_name`].
    pub fn from_name(name: &str) -> ModuleUrl {
        if name.starts_with(SCHEME) {
            return ModuleUrl::from_specifier(name);
        }
        ModuleUrl { path: name.into(), suffix: String::new() }
    }

    /// Returns the module's name in the engine. With a suffix it is a URL, because a path may itself contain `?`.
    pub fn into_name(self) -> String {
        if self.suffix.is_empty() { self.path } else { self.to_url() }
    }

    pub fn to_url(&self) -> String {
        const RESERVED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'%').add(b'?').add(b'\\');
        if self.path.starts_with("node:") {
            return self.path.clone();
        }
        format!("{SCHEME}{}{}", utf8_percent_encode(&self.path, RESERVED), self.suffix)
    }
}
