//! The specification's tests, generated modules against another engine, and the JavaScript API.

mod generated;
mod javascript;
mod spec;
mod support;
