//! A text editor with plugins: ES modules that can access one class and one function of the host, and nothing else.
//!
//!     cargo run -p propfan --example plugins

use std::time::Duration;

use propfan::{
    Class, ClassBuilder, Context, Error, Function, Instance, ModuleLoader, ModuleSource, Object, Result, Runtime,
    Tracer,
};

const PLUGINS: [(&str, &str); 3] = [
    (
        "tidy",
        "export default document => document.onSave(() => { document.text = document.text.replace(/ +/g, ' ').trim() })",
    ),
    (
        "count",
        "import { notify } from 'editor';
         export default document => document.onSave(() => notify(`${document.text.split(' ').length} words`))",
    ),
    ("stuck", "export default () => { while (true); }"),
];

struct Document {
    text: String,
    listeners: Vec<Function>,
}

impl Class for Document {
    const NAME: &str = "Document";

    fn define(class: &mut ClassBuilder<Self>) -> Result<()> {
        class.getter("text", |document: &Self| document.text.clone())?;
        class.setter("text", |document: &mut Self, text: String| document.text = text)?;
        class.method("onSave", |document: &mut Self, listener: Function| document.listeners.push(listener))
    }

    // The listeners and the document form a cycle. Tracing the listeners lets the collector free it.
    fn trace(&self, tracer: &mut Tracer) {
        self.listeners.iter().for_each(|listener| tracer.visit(listener));
    }
}

struct Plugins;

impl ModuleLoader for Plugins {
    fn load(&self, cx: &Context, name: &str) -> Result<ModuleSource> {
        if name == "editor" {
            let editor = Object::new(cx)?;
            editor.set_function(cx, "notify", |message: String| println!("notice: {message}"))?;
            return Ok(ModuleSource::Exports(editor));
        }
        let plugin = PLUGINS.iter().find(|&&(known, _)| known == name);
        plugin
            .map(|&(_, text)| ModuleSource::javascript(text))
            .ok_or_else(|| Error::new(format!("There is no module {name}")))
    }
}

fn main() -> Result<()> {
    let mut runtime = Runtime::builder().time_limit(Duration::from_millis(200)).max_heap(32 << 20).build();
    runtime.set_module_loader(Plugins);
    let document = Instance::new(&runtime, Document { text: "  so   many    spaces ".into(), listeners: Vec::new() })?;
    for (name, _) in PLUGINS {
        let plugin: Object = runtime.wait_blocking(runtime.import(name)?)?;
        match plugin.invoke::<()>(&runtime, "default", (&document,)) {
            Ok(()) => println!("started {name}"),
            Err(error) => println!("skipped {name}: {error}"),
        }
    }
    for listener in document.with(&runtime, |document| document.listeners.clone())? {
        listener.call::<()>(&runtime, ())?;
    }
    document.with(&runtime, |document| println!("saved {:?}", document.text))
}
