//! Conversions between Rust and JavaScript values.

use std::collections::BTreeMap;

use propfan::{Bytes, Context, ErrorKind, Function, Object, Rest, Runtime, Serde, Stress, This, Value};
use serde::{Deserialize, Serialize};

fn gc_stress_runtime() -> Runtime {
    Runtime::builder().stress(Stress::Gc).build()
}

#[test]
fn integers_convert_exactly_or_are_rejected() {
    let runtime = Runtime::new();
    runtime.set("values", (u64::MAX, 1_i64 << 53, (1_i64 << 53) - 1, i32::MIN)).unwrap();
    assert_eq!(runtime.eval::<String>("values.map(it => typeof it).join()").unwrap(), "bigint,bigint,number,number");
    assert_eq!(runtime.get::<(u64, i64, i64, i32)>("values").unwrap(), (u64::MAX, 1 << 53, (1 << 53) - 1, i32::MIN));
    for source in ["1.5", "'1'", "2 ** 31", "NaN", "Infinity", "null", "1n << 40n"] {
        assert_eq!(runtime.eval::<i32>(source).unwrap_err().name(), "TypeError", "{source}");
    }
    assert_eq!(runtime.eval::<u32>("2 ** 31").unwrap(), 1 << 31);
}

#[test]
fn a_host_nan_of_any_bits_is_canonicalized() {
    let runtime = Runtime::new();
    runtime.set("strange", f64::from_bits(u64::MAX)).unwrap();
    assert!(runtime.eval::<bool>("Number.isNaN(strange)").unwrap());
}

#[test]
fn text_survives_the_round_trip() {
    let runtime = gc_stress_runtime();
    let same: Function = runtime.eval("text => text.split('').join('')").unwrap();
    for text in ["", "plain", "caf\u{e9}", "\0€😀"] {
        assert_eq!(same.call::<String>(&runtime, (text,)).unwrap(), text);
    }
    assert_eq!(runtime.eval::<String>("'a\\ud800'").unwrap(), "a\u{fffd}");
}

#[test]
fn closures_take_a_receiver_optional_and_remaining_arguments() {
    let runtime = gc_stress_runtime();
    let describe = |cx: &Context, This(this): This<Object>, first: Option<i32>, rest: Rest<String>| {
        this.get::<String>(cx, "name").map(|name| format!("{name} {first:?} {:?}", rest.0))
    };
    runtime.set_function("describe", describe).unwrap();
    let results: Vec<String> = runtime
        .eval("const it = { name: 'it', describe }; [it.describe(), it.describe(1, 'a', 'b'), describe.name + describe.length]")
        .unwrap();
    assert_eq!(results, ["it None []", r#"it Some(1) ["a", "b"]"#, "describe1"]);
    assert_eq!(runtime.get::<Object>("it").unwrap().keys(&runtime).unwrap(), ["name", "describe"]);
}

#[test]
fn handles_keep_their_values_through_collections() {
    let runtime = gc_stress_runtime();
    let make: Function = runtime.eval("n => ({ text: 'item ' + n })").unwrap();
    let kept: Vec<Object> = (0..300).map(|n| make.call(&runtime, (n,)).unwrap()).step_by(3).collect();
    runtime.collect_garbage().unwrap();
    for (index, object) in kept.iter().enumerate() {
        assert_eq!(object.get::<String>(&runtime, "text").unwrap(), format!("item {}", index * 3));
    }
}

#[test]
fn a_lazy_property_is_made_once_unless_it_is_assigned_first() {
    let runtime = Runtime::new();
    let global = runtime.global().unwrap();
    global.set_lazy(&runtime, "read", Object::new).unwrap();
    global.set_lazy(&runtime, "assigned", || -> bool { unreachable!() }).unwrap();
    assert!(runtime.eval::<bool>("var assigned = 1; read === read && assigned === 1").unwrap());
}

#[test]
fn bytes_are_shared_and_not_copied() {
    let runtime = gc_stress_runtime();
    let data = vec![1_u8; 4096];
    let address = data.as_ptr().addr();
    runtime.set("data", Bytes::new(&runtime, data).unwrap()).unwrap();
    let window: Bytes = runtime.eval("data[16] = 7; new DataView(data.buffer, 16, 2)").unwrap();
    assert_eq!(
        window.with(&runtime, |bytes| (bytes.as_ptr().addr(), bytes.to_vec())).unwrap(),
        (address + 16, vec![7, 1])
    );
    window.with_mut(&runtime, |bytes| bytes[1] = 9).unwrap();
    assert_eq!(runtime.eval::<u8>("data[17]").unwrap(), 9);

    let while_borrowed = window.with(&runtime, |_| runtime.eval::<()>("data.buffer.transfer()")).unwrap();
    assert_eq!(while_borrowed.unwrap_err().kind(), ErrorKind::Usage);
    runtime.eval::<()>("data.buffer.transfer()").unwrap();
    assert_eq!(window.len(&runtime).unwrap(), 0);
}

#[derive(Serialize, Deserialize, PartialEq, Debug, Clone)]
enum Shape {
    Empty,
    Circle(f64),
    Line(i32, i32),
    Group { members: Vec<Shape>, label: Option<String> },
}

#[derive(Serialize, Deserialize, PartialEq, Debug, Clone)]
struct Drawing {
    id: u64,
    layers: BTreeMap<i32, Shape>,
}

#[test]
fn serde_makes_json_shaped_values_and_reads_them_back() {
    let runtime = gc_stress_runtime();
    let group = Shape::Group { members: vec![Shape::Empty, Shape::Circle(1.0), Shape::Line(1, -2)], label: None };
    let drawing = Drawing { id: u64::MAX, layers: [(-1, group), (2, Shape::Circle(-0.5))].into() };
    runtime.set("drawing", Serde(&drawing)).unwrap();
    assert_eq!(
        runtime.eval::<String>("JSON.stringify(drawing.layers)").unwrap(),
        r#"{"2":{"Circle":-0.5},"-1":{"Group":{"members":["Empty",{"Circle":1},{"Line":[1,-2]}],"label":null}}}"#
    );
    assert_eq!(runtime.get::<Serde<Drawing>>("drawing").unwrap().0, drawing);

    let Serde(read): Serde<(BTreeMap<u8, Vec<u8>>, String)> =
        runtime.eval("[new Map([[1, new Set([2])], [3, Uint8Array.of(4)]]), new Date(0)]").unwrap();
    assert_eq!(read, ([(1, vec![2]), (3, vec![4])].into(), "1970-01-01T00:00:00.000Z".into()));
}

#[test]
fn serde_reports_the_path_of_a_mismatch() {
    let source = "({ id: 1, layers: { 5: { Group: { members: ['Empty', { Circle: 'big' }] } } } })";
    assert_eq!(
        Runtime::new().eval::<Serde<Drawing>>(source).unwrap_err().to_string(),
        r#"TypeError: invalid type: string "big", expected f64 at layers.5.Group.members[1].Circle"#
    );
}

#[test]
fn a_small_value_cannot_expand_past_the_heap_limit() {
    #[derive(Deserialize, Debug)]
    struct Tree(#[expect(dead_code)] Vec<Tree>);

    let runtime = Runtime::builder().max_heap(4 << 20).build();
    let doubling = "var tree = []; for (var i = 0; i < 60; i++) tree = [tree, tree]; tree";
    assert_eq!(runtime.eval::<Serde<Tree>>(doubling).unwrap_err().kind(), ErrorKind::HeapLimit);
    assert_eq!(runtime.eval::<Vec<Value>>("new Array(2 ** 32 - 1)").unwrap_err().kind(), ErrorKind::HeapLimit);
    assert_eq!(
        runtime.eval::<Vec<String>>("Array(1e4).fill('x'.repeat(1e5))").unwrap_err().kind(),
        ErrorKind::HeapLimit
    );
    assert_eq!(runtime.eval::<Serde<Tree>>("var ring = []; ring[0] = ring").unwrap_err().name(), "RangeError");
}
