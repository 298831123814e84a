//! Checks that `JSON.parse` agrees with serde_json and with `eval`, and round-trips the output of `JSON.stringify`.

use fastrand::Rng;
use propfan::{Runtime, Serde};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Dictionary, ParseResult, Target, fuzz, utf16};

const SEEDS: [&str; 6] = [
    r#"{"name": "a", "tags": ["b", "c"], "size": {"x": 1, "y": -2.5e3}, "none": null, "yes": true, "no": false}"#,
    r#"[{"id": 1, "ab": 2}, {"id": 3, "ab": 4}, {"id": 5, "abc": 6}, {"id": 7, "a\u0062": 8, "0": 9}]"#,
    r#"["\"\\\/\b\f\n\r\t", "\u00e9\ud83d\ude00", "é😀", "a run of plain text that is longer than sixty-four units of either width"]"#,
    "[0, -0, 0.1, 999999999, 2147483648, 123456789.012345, 9007199254740993, 1e21, 5e-324, 1.7976931348623157E+308]",
    "\t[[], {}, [[1]],\r\n{\"\": {\"\": \"\"}}] ",
    "12",
];

struct Json(Runtime);

impl Json {
    fn new() -> Json {
        let runtime = Runtime::new();
        runtime.eval::<()>(include_str!("json.js")).unwrap();
        Json(runtime)
    }
}

impl Target for Json {
    const NAME: &str = "json";
    const DICTIONARY: Dictionary = Dictionary {
        words: r#"{ } [ ] , : " \ - + . e E 0 1 9 00 5, 0.5, e-7 e400 000000000 4294967295 null true false NaN [], {}, "a", "a":1,
            "0":0, "4294967294":0, "4294967295":[], "-0":0, "__proto__":{}, "toJSON":0, "length":1, {"a":1}, \" \\ \n \u \u0000
            \u0061 \ud800 \udc00 \x41 \' é Ā 😀 ␣ /**/"#,
        brackets: r#"[…] {…} "…" {"a":…} {"1":…} [0,…] […,""] {"a":0,"b":…}"#,
    };

    fn check(&mut self, units: &[u16], _: Rng) -> ParseResult {
        let outcome: Option<String> = self.0.call("check", (units.to_vec(),)).unwrap();
        if outcome.as_deref() == Some("too deep") {
            return ParseResult::Rejected;
        }
        // A lone surrogate is valid exactly where U+FFFD is. When serde_json skips a value, it has no limits of its own.
        let lossy = String::from_utf16_lossy(units);
        assert_eq!(outcome.is_some(), serde_json::from_str::<IgnoredAny>(&lossy).is_ok(), "whether it is valid");
        if let Some(expected) = String::from_utf16(units).ok().and_then(|text| serde_json::from_str(&text).ok()) {
            let Serde(actual) = self.0.call("parse", (lossy,)).unwrap();
            assert!(values_agree(&actual, &expected), "{actual} is not {expected}");
        }
        if outcome.is_some() { ParseResult::Accepted } else { ParseResult::Rejected }
    }
}

fn values_agree(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        // serde_json does not round correctly in the last digits. The comparison with `eval` is exact.
        (Value::Number(_), Value::Number(_)) => (actual.as_f64().zip(expected.as_f64()))
            .is_some_and(|(actual, expected)| (actual - expected).abs() <= expected.abs() * 1e-15 + 1e-322),
        // serde_json may therefore return a finite number where the correct value is Infinity, which converts to null.
        (Value::Null, Value::Number(_)) => expected.as_f64().is_some_and(|it| (it * (1.0 + 1e-15)).is_infinite()),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, b)| values_agree(a, b))
        }
        (Value::Object(actual), Value::Object(expected)) => {
            actual.len() == expected.len()
                && actual.iter().all(|(key, value)| expected.get(key).is_some_and(|other| values_agree(value, other)))
        }
        _ => actual == expected,
    }
}

#[test]
fn a_number_half_an_ulp_above_the_maximum_is_infinity() {
    let (mut json, text) = (Json::new(), "1.79769313486231587e308");
    assert_eq!(json.0.call::<f64>("parse", (text,)).unwrap(), f64::INFINITY);
    assert_eq!(json.check(&utf16(text), Rng::with_seed(0)), ParseResult::Accepted);
}

#[test]
fn mutated_inputs_pass_the_checks() {
    fuzz(Json::new, SEEDS.map(utf16).into());
}
