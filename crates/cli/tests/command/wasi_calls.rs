//! Tests individual WASI functions, through generated programs that make a list of calls and print each result.

use std::fs;
use std::time::{Duration, SystemTime};

use self::Argument::{Buffer, Int, Long, Out, Text};
use crate::support::{Project, command};

#[derive(Clone, Copy)]
enum Argument {
    Int(u32),
    Long(u64),
    /// An address and a length.
    Text(&'static str),
    /// The address of the word at this index in the call's result area.
    Out(usize),
    /// An iovec list of one buffer, which holds this text and starts at the second word of the result area.
    Buffer(&'static str),
}

const RESULT_BYTES: usize = 256;

/// The result area of one call: the bytes that it wrote, with its errno in the last word.
#[derive(Debug)]
struct CallResult(Vec<u8>);

impl CallResult {
    fn word(&self, index: usize) -> u64 {
        u64::from_le_bytes(self.0.as_chunks().0[index])
    }

    /// The bytes after the first word, which holds their length.
    fn bytes(&self) -> &[u8] {
        &self.0[8..][..self.word(0) as usize]
    }
}

type Call = (&'static str, Vec<Argument>, u64);

const DIRECTORY: Argument = Int(3);
const FILE: Argument = Int(4);
const FOLLOW: Argument = Int(1);
const READ: u64 = 1 << 1;
const WRITE: u64 = 1 << 6;

/// Makes `calls` with the project's `root` directory as descriptor 3, checks each errno, and returns the results.
fn run_calls<const N: usize>(project: &Project, calls: [Call; N]) -> [CallResult; N] {
    let (mut imports, mut data, mut code, mut free) = (String::new(), String::new(), String::new(), N * RESULT_BYTES);
    let mut add_data = |address: Option<usize>, bytes: &[u8]| {
        let address = address.unwrap_or_else(|| (free, free += bytes.len().next_multiple_of(8)).0);
        data += &format!(
            "(data (i32.const {address}) \"{}\")",
            String::from_iter(bytes.iter().map(|it| format!("\\{it:02x}")))
        );
        address
    };
    let list = |start: usize, length: usize| (start as u64 | (length as u64) << 32).to_le_bytes();
    for (index, (name, arguments, _)) in calls.iter().enumerate() {
        let (result, int) = (index * RESULT_BYTES, |value: usize| ("i32", value as u64));
        let lower = |&argument| match argument {
            Int(value) => vec![int(value as usize)],
            Long(value) => vec![("i64", value)],
            Text(text) => vec![int(add_data(None, text.as_bytes())), int(text.len())],
            Out(words) => vec![int(result + 8 * words)],
            Buffer(text) => {
                let buffer = list(add_data(Some(result + 8), text.as_bytes()), text.len());
                vec![int(add_data(None, &buffer)), int(1)]
            }
        };
        let values: Vec<_> = arguments.iter().flat_map(lower).collect();
        let types = String::from_iter(values.iter().map(|(ty, _)| format!(" {ty}")));
        imports += &format!("(import \"wasi_snapshot_preview1\" \"{name}\" (func (param{types}) (result i32)))");
        let values = String::from_iter(values.iter().map(|(ty, value)| format!("({ty}.const {value})")));
        code += &format!("(i32.store (i32.const {}) (call {index} {values}))", result + RESULT_BYTES - 8);
    }
    let all = add_data(None, &list(0, N * RESULT_BYTES));
    let program = format!(
        r#"(module {imports} (import "wasi_snapshot_preview1" "fd_write" (func (param i32 i32 i32 i32) (result i32)))
             (memory (export "memory") 1) {data}
             (func (export "_start") {code} (drop (call {N} (i32.const 1) (i32.const {all}) (i32.const 1) (i32.const {all})))))"#
    );
    project.write("calls.wat", program.as_bytes());
    let output = command(&project.path("")).args(["--dir", "root::/", "calls.wat"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    std::array::from_fn(|index| {
        let result = CallResult(output.stdout[index * RESULT_BYTES..][..RESULT_BYTES].to_vec());
        assert_eq!(result.word(RESULT_BYTES / 8 - 1), calls[index].2, "call {index}, {}", calls[index].0);
        result
    })
}

fn expect_success<const N: usize>(name: &'static str, arguments: [Argument; N]) -> Call {
    (name, arguments.into(), 0)
}

fn expect_errno(errno: u64, (name, arguments, _): Call) -> Call {
    (name, arguments, errno)
}

fn open_call(path: &'static str, lookup: Argument, flags: u32, rights: u64, descriptor_flags: u32) -> Call {
    expect_success(
        "path_open",
        [DIRECTORY, lookup, Text(path), Int(flags), Long(rights), Long(0), Int(descriptor_flags), Out(0)],
    )
}

#[test]
fn a_file_is_written_read_appended_to_and_timestamped() {
    const CREATE_NEW: u32 = 1 | 4;
    const EXISTS: u64 = 20;
    const TIME: u64 = 1_234_567_890_123_456_789;
    let project = Project::new("wasi-file", &[("root/old", "")]);
    let [.., read, index, appending, status, _, _, read_only] = run_calls(
        &project,
        [
            expect_errno(EXISTS, open_call("old", FOLLOW, CREATE_NEW, WRITE, 0)),
            open_call("new", FOLLOW, CREATE_NEW, READ | WRITE, 0),
            expect_success("fd_write", [FILE, Buffer("abcdef"), Out(0)]),
            expect_success("fd_pwrite", [FILE, Buffer("XY"), Long(1), Out(0)]),
            expect_success("fd_seek", [FILE, Long(0), Int(0), Out(0)]),
            expect_success("fd_fdstat_set_flags", [FILE, Int(1)]),
            expect_success("fd_write", [FILE, Buffer("!"), Out(0)]),
            expect_success("fd_filestat_set_times", [FILE, Long(0), Long(TIME), Int(4)]),
            expect_success("fd_pread", [FILE, Buffer("........"), Long(2), Out(0)]),
            expect_success("fd_tell", [FILE, Out(0)]),
            expect_success("fd_fdstat_get", [FILE, Out(0)]),
            expect_success("fd_filestat_get", [FILE, Out(0)]),
            expect_success("fd_close", [FILE]),
            open_call("new", FOLLOW, 0, READ, 0),
            expect_success("fd_fdstat_get", [FILE, Out(0)]),
        ],
    );
    assert_eq!((read.bytes(), index.word(0)), (&b"Ydef!"[..], 7));
    assert_eq!((appending.word(0), appending.word(1) & (READ | WRITE)), (4 | 1 << 16, READ | WRITE));
    assert_eq!((read_only.word(0), read_only.word(1) & (READ | WRITE)), (4, READ));
    assert_eq!([2, 3, 4, 6].map(|field| status.word(field)), [4, 1, 7, TIME]);
    let file = project.path("root/new");
    assert_eq!(fs::read_to_string(&file).unwrap(), "aXYdef!");
    assert_eq!(fs::metadata(file).unwrap().modified().unwrap(), SystemTime::UNIX_EPOCH + Duration::from_nanos(TIME));
}

#[test]
fn directory_entries_are_created_renamed_listed_and_removed() {
    const LOOP: u64 = 32;
    const NOT_DIRECTORY: u64 = 54;
    const NOT_EMPTY: u64 = 55;
    const NOT_CAPABLE: u64 = 76;
    let project = Project::new("wasi-names", &[("root/a", "text")]);
    let [.., target, link, file, _, listing, _, _, _] = run_calls(
        &project,
        [
            expect_success("path_create_directory", [DIRECTORY, Text("sub")]),
            expect_success("path_link", [DIRECTORY, Int(0), Text("a"), DIRECTORY, Text("b")]),
            expect_success("path_rename", [DIRECTORY, Text("b"), DIRECTORY, Text("sub/c")]),
            expect_success("path_symlink", [Text("sub/c"), DIRECTORY, Text("link")]),
            expect_success("path_filestat_set_times", [DIRECTORY, FOLLOW, Text("link"), Long(5), Long(0), Int(1)]),
            expect_errno(NOT_CAPABLE, expect_success("path_rename", [DIRECTORY, Text("a"), DIRECTORY, Text("../a")])),
            expect_errno(NOT_EMPTY, expect_success("path_remove_directory", [DIRECTORY, Text("sub")])),
            expect_errno(LOOP, open_call("link", Int(0), 0, READ, 0)),
            expect_errno(NOT_DIRECTORY, open_call("a", FOLLOW, 2, READ, 0)),
            expect_success("path_readlink", [DIRECTORY, Text("link"), Out(1), Int(64), Out(0)]),
            expect_success("path_filestat_get", [DIRECTORY, Int(0), Text("link"), Out(0)]),
            expect_success("path_filestat_get", [DIRECTORY, FOLLOW, Text("link"), Out(0)]),
            open_call("sub", FOLLOW, 0, READ, 0),
            expect_success("fd_readdir", [FILE, Out(1), Int(200), Long(2), Out(0)]),
            expect_success("path_unlink_file", [FILE, Text("c")]),
            expect_success("fd_sync", [FILE]),
            expect_success("path_remove_directory", [DIRECTORY, Text("sub/")]),
        ],
    );
    assert_eq!((target.bytes(), link.word(2)), (&b"sub/c"[..], 7));
    assert_eq!([2, 3, 4, 5].map(|field| file.word(field)), [4, 2, 4, 5]);
    assert_eq!((listing.word(2), listing.word(3), &listing.bytes()[24..]), (file.word(1), 1 | 4 << 32, &b"c"[..]));
    assert!(!project.path("root/sub").exists());
}

#[test]
fn clocks_and_random_bytes_are_available() {
    const INVALID: u64 = 28;
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    let before = now();
    let [realtime, resolution, random, _] = run_calls(
        &Project::new("wasi-system", &[("root/a", "")]),
        [
            expect_success("clock_time_get", [Int(0), Long(0), Out(0)]),
            expect_success("clock_res_get", [Int(1), Out(0)]),
            expect_success("random_get", [Out(0), Int(16)]),
            expect_errno(INVALID, expect_success("clock_time_get", [Int(4), Long(0), Out(0)])),
        ],
    );
    assert!((before..=now()).contains(&realtime.word(0)) && resolution.word(0) > 0);
    assert!(random.word(0) != random.word(1) && random.word(2) == 0, "{random:?}");
}

#[test]
fn a_descriptor_has_only_the_rights_and_flags_that_it_was_opened_with() {
    const CREATE: u32 = 1;
    const SYNC: u32 = 16;
    const NOT_CAPABLE: u64 = 76;
    let project = Project::new("wasi-rights", &[("root/file", "kept")]);
    std::os::unix::fs::symlink("file", project.path("root/link")).unwrap();
    let [_, flags, .., link, file] = run_calls(
        &project,
        [
            open_call("file", FOLLOW, CREATE, READ, SYNC),
            expect_success("fd_fdstat_get", [FILE, Out(0)]),
            expect_errno(NOT_CAPABLE, expect_success("fd_write", [FILE, Buffer("lost"), Out(0)])),
            expect_errno(NOT_CAPABLE, expect_success("fd_pwrite", [FILE, Buffer("lost"), Long(0), Out(0)])),
            expect_errno(NOT_CAPABLE, expect_success("fd_filestat_set_size", [FILE, Long(0)])),
            expect_errno(NOT_CAPABLE, expect_success("fd_seek", [DIRECTORY, Long(0), Int(1), Out(0)])),
            expect_errno(20, open_call("link", Int(0), CREATE | 4, WRITE, 0)),
            expect_errno(57, expect_success("sock_shutdown", [FILE, Int(1)])),
            expect_errno(
                NOT_CAPABLE,
                expect_success(
                    "path_filestat_set_times",
                    [DIRECTORY, Int(0), Text("../root"), Long(5), Long(0), Int(1)],
                ),
            ),
            expect_success("path_filestat_set_times", [DIRECTORY, Int(0), Text("link"), Long(0), Long(5), Int(4)]),
            expect_success("path_filestat_get", [DIRECTORY, Int(0), Text("link"), Out(0)]),
            expect_success("path_filestat_get", [DIRECTORY, FOLLOW, Text("link"), Out(0)]),
        ],
    );
    assert_eq!((flags.word(0) >> 16, link.word(6), file.word(6) == 5), (SYNC.into(), 5, false));
    assert_eq!(fs::read_to_string(project.path("root/file")).unwrap(), "kept");
}

#[test]
fn a_read_from_a_named_pipe_waits_for_its_writer() {
    let project = Project::new("wasi-pipe", &[("root/other", "")]);
    let path = project.path("root/pipe");
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    let writer = std::thread::spawn(move || {
        let mut pipe = fs::File::options().write(true).open(path).unwrap();
        std::thread::sleep(Duration::from_millis(100));
        std::io::Write::write_all(&mut pipe, b"hello").unwrap();
    });
    let read = || expect_success("fd_read", [FILE, Buffer("........"), Out(0)]);
    let [_, first, second] = run_calls(&project, [open_call("pipe", FOLLOW, 0, READ, 0), read(), read()]);
    writer.join().unwrap();
    assert_eq!((first.bytes(), second.bytes()), (&b"hello"[..], &b""[..]));
}
