//! WASI preview 1: <https://github.com/WebAssembly/WASI/blob/wasi-0.1/preview1/docs.md>.
//!
//! A program can access only the capabilities in its [`Wasi`]. Neither `..` nor a symbolic link escapes a preopened
//! directory.

mod abi;
mod files;
mod paths;
mod read_write;
mod system;

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::path::Path;

use propfan_os::files::{Direction, Directory, StandardStream};
use propfan_vm::{self as vm, Boxed, Completion, Field, Managed, PropertyKey, Trace};
use propfan_wasm::decode::Entity;
use propfan_wasm::types::{Signature, ValType};
use propfan_wasm::{Function, Memory, Module, RawValue, Store};

use self::abi::{Call, Errno, Failure};
use self::files::Descriptor;
use crate::context::ContextScope;

const MODULE_NAME: &str = "wasi_snapshot_preview1";

/// The capabilities of a WASI program. By default it has no arguments, environment variables or files, its input is
/// empty, and its output is discarded.
///
/// See [`WasmModule::run`](crate::WasmModule::run).
pub struct Wasi {
    arguments: Vec<Vec<u8>>,
    variables: Vec<Vec<u8>>,
    descriptors: Vec<Descriptor>,
}

impl Default for Wasi {
    fn default() -> Self {
        let output = || Descriptor::Output(Box::new(io::sink()));
        let descriptors = vec![Descriptor::Input(Box::new(io::empty())), output(), output()];
        Wasi { arguments: Vec::new(), variables: Vec::new(), descriptors }
    }
}

impl Wasi {
    /// Adds arguments. The first is the program's name.
    pub fn arguments<T: Into<Vec<u8>>>(mut self, arguments: impl IntoIterator<Item = T>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Adds an environment variable.
    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push(format!("{name}={value}").into());
        self
    }

    /// Preopens the directory `host` under the name `guest`. The program can read and write everything below it.
    pub fn directory(mut self, host: impl AsRef<Path>, guest: &str) -> io::Result<Self> {
        self.descriptors.push(Descriptor::directory(Directory::open_ambient(host.as_ref())?, Some(guest.to_owned())));
        Ok(self)
    }

    /// Gives the program this process's standard streams. Waiting for them counts against the time limit. A write to a
    /// pipe that its reader has closed fails with `EPIPE`.
    pub fn inherit_streams(mut self) -> Self {
        self.descriptors
            .splice(..3, StandardStream::ALL.map(|stream| Descriptor::Inherited { stream, is_nonblocking: false }));
        self
    }

    /// Sets the standard input. No limit can interrupt a read that blocks.
    pub fn input(mut self, input: impl Read + Send + 'static) -> Self {
        self.descriptors[0] = Descriptor::Input(Box::new(input));
        self
    }

    /// Sets the standard output or the standard error.
    pub fn output(mut self, stream: crate::Stream, output: impl Write + Send + 'static) -> Self {
        self.descriptors[if stream == crate::Stream::Output { 1 } else { 2 }] = Descriptor::Output(Box::new(output));
        self
    }
}

/// A running program.
#[derive(Trace)]
pub(super) struct Process {
    arguments: Vec<Vec<u8>>,
    variables: Vec<Vec<u8>>,
    descriptors: RefCell<Vec<Option<Descriptor>>>,
    pub memory: Field<Option<Memory>>,
}

impl Managed for Process {}

impl Process {
    pub(super) fn new(cx: &ContextScope, Wasi { arguments, variables, descriptors }: Wasi) -> Boxed<Process> {
        let descriptors = RefCell::new(descriptors.into_iter().map(Some).collect());
        Boxed::new(cx, Process { arguments, variables, descriptors, memory: Field::new(None) })
    }

    /// Closes the program's descriptors without waiting for the collector.
    pub(super) fn close_descriptors(&self) {
        self.descriptors.borrow_mut().clear();
    }
}

type Implementation = fn(&Call) -> Result<(), Failure>;

fn unsupported(_: &Call) -> Result<(), Failure> {
    Err(Errno::NotSupported.into())
}

/// Each function's name, and its parameters: `i` for 32 bits and `I` for 64.
const FUNCTIONS: &[(&str, &str, Implementation)] = &[
    ("args_get", "ii", |call| system::write_strings(call, &call.process.arguments)),
    ("args_sizes_get", "ii", |call| system::write_string_sizes(call, &call.process.arguments)),
    ("environ_get", "ii", |call| system::write_strings(call, &call.process.variables)),
    ("environ_sizes_get", "ii", |call| system::write_string_sizes(call, &call.process.variables)),
    ("clock_res_get", "ii", system::clock_res_get),
    ("clock_time_get", "iIi", system::clock_time_get),
    ("fd_advise", "iIIi", files::fd_advise),
    ("fd_allocate", "iII", files::fd_allocate),
    ("fd_close", "i", files::fd_close),
    ("fd_datasync", "i", |call| call.with_any_file(|file| file.sync_data())),
    ("fd_fdstat_get", "ii", files::fd_fdstat_get),
    ("fd_fdstat_set_flags", "ii", files::fd_fdstat_set_flags),
    ("fd_fdstat_set_rights", "iII", unsupported),
    ("fd_filestat_get", "ii", files::fd_filestat_get),
    ("fd_filestat_set_size", "iI", |call| call.with_file(Direction::Write, |file| file.set_len(call.arguments[1]))),
    ("fd_filestat_set_times", "iIIi", files::fd_filestat_set_times),
    ("fd_pread", "iiiIi", read_write::fd_pread),
    ("fd_prestat_get", "ii", files::fd_prestat_get),
    ("fd_prestat_dir_name", "iii", files::fd_prestat_dir_name),
    ("fd_pwrite", "iiiIi", read_write::fd_pwrite),
    ("fd_read", "iiii", read_write::fd_read),
    ("fd_readdir", "iiiIi", paths::fd_readdir),
    ("fd_renumber", "ii", files::fd_renumber),
    ("fd_seek", "iIii", files::fd_seek),
    ("fd_sync", "i", |call| call.with_any_file(|file| file.sync_all())),
    ("fd_tell", "ii", files::fd_tell),
    ("fd_write", "iiii", read_write::fd_write),
    ("path_create_directory", "iii", |call| call.with_path(0, 1, Directory::create_directory)),
    ("path_filestat_get", "iiiii", paths::path_filestat_get),
    ("path_filestat_set_times", "iiiiIIi", paths::path_filestat_set_times),
    ("path_link", "iiiiiii", paths::path_link),
    ("path_open", "iiiiiIIii", paths::path_open),
    ("path_readlink", "iiiiii", paths::path_readlink),
    ("path_remove_directory", "iii", |call| call.with_path(0, 1, Directory::remove_directory)),
    ("path_rename", "iiiiii", paths::path_rename),
    ("path_symlink", "iiiii", paths::path_symlink),
    ("path_unlink_file", "iii", |call| call.with_path(0, 1, Directory::remove_file)),
    ("poll_oneoff", "iiii", system::poll_oneoff),
    ("proc_exit", "i", |call| system::exit_with(call, call.arguments[0] as i32)),
    ("proc_raise", "i", unsupported),
    ("random_get", "ii", system::random_get),
    ("sched_yield", "", |_| Ok(())),
    ("sock_accept", "iii", files::reject_socket_call),
    ("sock_recv", "iiiiii", files::reject_socket_call),
    ("sock_send", "iiiii", files::reject_socket_call),
    ("sock_shutdown", "ii", files::reject_socket_call),
];

#[derive(Trace)]
struct Binding {
    process: Boxed<Process>,
    implementation: Implementation,
}

impl Managed for Binding {}

/// Creates an import object with the WASI functions that `module` imports. Any other import throws a `LinkError`.
pub(super) fn import_object(cx: &ContextScope, process: Boxed<Process>, module: &Module) -> Completion<vm::Object> {
    let functions = vm::Object::with_prototype(cx, None);
    for import in &module.info().imports {
        let entry = FUNCTIONS.iter().find(|(name, ..)| &*import.module == MODULE_NAME && *name == &*import.name);
        let (Some(&(name, parameters, implementation)), Entity::Function(index)) = (entry, import.entity) else {
            return cx.throw_error(vm::Intrinsic::WasmLinkError, &format!("{import} is not part of WASI preview 1"));
        };
        let parameters = parameters.chars().map(|kind| if kind == 'I' { ValType::I64 } else { ValType::I32 }).collect();
        let results = (name != "proc_exit").then_some(ValType::I32).into_iter().collect();
        let ty = Store::of(cx).intern_function_type(Signature { parameters, results });
        let function = Function::new_host(
            cx,
            ty,
            index,
            call_wasi_function,
            Boxed::new(cx, Binding { process, implementation }).into(),
        )?;
        functions.set(cx, PropertyKey::new(cx, name), propfan_wasm::function_object(cx, function)?.into())?;
    }
    Ok(vm::Object::from_entries(cx, [(PropertyKey::new(cx, MODULE_NAME), functions.into())]))
}

fn call_wasi_function(cx: &vm::Context, function: Function, values: &mut [RawValue]) -> Completion<()> {
    let binding: Boxed<Binding> = function.host_data().downcast().expect("a WASI function has a binding");
    let mut call = Call { cx, process: &binding.process, arguments: [0; _] };
    for ((argument, ty), &bits) in call.arguments.iter_mut().zip(&function.signature().parameters).zip(&*values) {
        *argument = ty.repr().wrap(bits as u64);
    }
    values[0] = match (binding.implementation)(&call) {
        Ok(()) => 0,
        Err(Failure::Errno(errno)) => errno as RawValue,
        Err(Failure::Terminated) => return Err(vm::Throw),
    };
    Ok(())
}
