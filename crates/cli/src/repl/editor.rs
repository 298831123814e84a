//! Runs the REPL's line editor on its own thread, and passes its events to the runtime's thread.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

use propfan::{Error, InterruptHandle, Result};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config};

pub enum Event {
    Line(String),
    /// Requests the completions of this text, to be sent on the channel.
    Complete(String, Sender<Vec<String>>),
    Cancel,
    End,
}

pub enum Prompt {
    /// The prompt for a new input. `history_entry` is the previous input, to add to the history.
    First { history_entry: Option<String> },
    /// The prompt for the next line of an incomplete input.
    Continuation,
}

#[derive(Clone, Default)]
struct EventQueue(Arc<Mutex<(VecDeque<Event>, Vec<Waker>)>>);

impl EventQueue {
    fn lock(&self) -> MutexGuard<'_, (VecDeque<Event>, Vec<Waker>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn push(&self, event: Event) {
        let (events, wakers) = &mut *self.lock();
        events.push_back(event);
        wakers.drain(..).for_each(Waker::wake);
    }
}

impl Completer for EventQueue {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &rustyline::Context) -> rustyline::Result<(usize, Vec<String>)> {
        let before = &line[..cursor];
        let path = &before[before
            .trim_end_matches(|character: char| character.is_alphanumeric() || "_$.".contains(character))
            .len()..];
        let (reply, names) = mpsc::channel();
        self.push(Event::Complete(path.into(), reply));
        let start = cursor - path.rsplit('.').next().map_or(0, str::len);
        // Times out, because a timer callback may keep the runtime busy, and the editor must still read Ctrl-C.
        Ok((start, names.recv_timeout(std::time::Duration::from_secs(1)).unwrap_or_default()))
    }
}

impl rustyline::hint::Hinter for EventQueue {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for EventQueue {}
impl rustyline::validate::Validator for EventQueue {}
impl rustyline::Helper for EventQueue {}

type LineEditor = rustyline::Editor<EventQueue, FileHistory>;

pub struct Editor {
    queue: EventQueue,
    prompts: Sender<Prompt>,
}

impl Editor {
    pub fn start(interrupt: InterruptHandle) -> Result<Editor> {
        let config = Config::builder().completion_type(CompletionType::List).max_history_size(1000);
        let mut editor = config.and_then(|config| LineEditor::with_config(config.build())).map_err(Error::from_host)?;
        let (queue, (prompts, requests)) = (EventQueue::default(), mpsc::channel());
        editor.set_helper(Some(queue.clone()));
        let events = queue.clone();
        std::thread::Builder::new().spawn(move || read_lines(editor, &requests, &events, &interrupt))?;
        Ok(Editor { queue, prompts })
    }

    /// Requests one line of input.
    pub fn prompt(&self, prompt: Prompt) {
        if self.prompts.send(prompt).is_err() {
            self.queue.push(Event::End);
        }
    }

    /// Returns a future that is ready once [`Self::take_event`] has an event.
    pub fn wait_for_event(&self) -> impl Future<Output = ()> + Send + use<> {
        let queue = self.queue.clone();
        std::future::poll_fn(move |task| {
            let (events, wakers) = &mut *queue.lock();
            wakers.push(task.waker().clone());
            if events.is_empty() { Poll::Pending } else { Poll::Ready(()) }
        })
    }

    pub fn take_event(&self) -> Option<Event> {
        self.queue.lock().0.pop_front()
    }
}

fn read_lines(mut editor: LineEditor, prompts: &Receiver<Prompt>, events: &EventQueue, interrupt: &InterruptHandle) {
    // History errors are ignored: the REPL works without a writable home directory.
    let history = std::env::home_dir().map(|home| home.join(".propfan_history"));
    let _ = history.as_ref().map(|path| editor.load_history(path));
    for prompt in prompts {
        if let Prompt::First { history_entry: Some(input) } = &prompt {
            let _ = editor.add_history_entry(input);
            let _ = history.as_ref().map(|path| editor.append_history(path));
        }
        events.push(match editor.readline(if matches!(prompt, Prompt::Continuation) { "... " } else { "> " }) {
            Ok(line) => Event::Line(line),
            Err(ReadlineError::Interrupted) => {
                interrupt.interrupt();
                Event::Cancel
            }
            Err(_) => Event::End,
        });
    }
}
