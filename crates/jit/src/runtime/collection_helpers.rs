//! The Rust functions that optimized code calls for a Map or a Set.

use propfan_vm::table::{Key, Table, TableMut, Width};
use propfan_vm::{Completion, Context, Native, Value};

/// For each listed function, defines one of the same name that returns the address of its instance for a Set or a Map.
macro_rules! for_each_width {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        pub(crate) fn $name(width: Width) -> *const () {
            extern "C" fn helper<const WIDTH: usize>($($parameter: $type),*) -> $result $body
            if width == Width::Set { helper::<1> as *const () } else { helper::<2> as *const () }
        }
    )*};
}

for_each_width! {
    fn find_entry(cx: &Context, table: Native<Table<WIDTH>>, key: Value) -> usize {
        cx.catch_panic(|| Ok(table.position(cx, Key::new(cx, key)))).ok().flatten().unwrap_or(0)
    }

    fn add_entry(cx: &Context, table: Native<Table<WIDTH>>, key: Value, value: Value) -> Completion {
        cx.catch_panic(|| table.append(cx, Key::new(cx, key), value).map(|()| Value::TRUE))
    }

    fn iterated_entries(cx: &Context, table: Native<Table<WIDTH>>) -> Completion {
        cx.catch_panic(|| Ok(table.start_iteration(cx)?.0.into()))
    }

    fn remove_entry(cx: &Context, table: Native<Table<WIDTH>>, key: Value) -> Completion {
        cx.catch_panic(|| table.remove(cx, key).map(Value::from))
    }
}
