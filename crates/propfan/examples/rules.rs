//! A shop whose discounts are rules that its users write. Each rule has a runtime of its own, with tight limits.
//!
//!     cargo run -p propfan --example rules

use std::time::Duration;

use propfan::{Result, Runtime, Serde};
use serde::{Deserialize, Serialize};

#[derive(Serialize)]
struct Order {
    country: &'static str,
    items: Vec<Item>,
}

#[derive(Serialize)]
struct Item {
    cents: u32,
    quantity: u32,
}

#[derive(Deserialize)]
struct Discount {
    percent: u8,
    reason: String,
}

const RULES: [(&str, &str); 6] = [
    ("bulk", "if (order.items.some(item => item.quantity >= 10)) return { percent: 5, reason: 'ten or more' }"),
    ("local", "if (order.country === 'NZ') return { percent: 2, reason: 'no freight' }"),
    ("typo", "return order.item.length"),
    ("generous", "return { percent: 1000, reason: 'why not' }"),
    ("endless", "while (order.items.length) {}"),
    ("greedy", "const copies = []; while (true) copies.push(new Array(10000).fill(order))"),
];

fn apply(name: &str, rule: &str, order: &Order) -> Result<Option<Discount>> {
    let runtime = Runtime::builder().time_limit(Duration::from_millis(100)).max_heap(8 << 20).build();
    let rule = runtime.compile_function(name, &["order"], rule)?;
    rule.call(&runtime, (Serde(order),)).map(|Serde(discount)| discount)
}

fn main() {
    let order =
        Order { country: "KE", items: vec![Item { cents: 450, quantity: 12 }, Item { cents: 1999, quantity: 1 }] };
    for (name, rule) in RULES {
        match apply(name, rule, &order) {
            Ok(Some(Discount { percent, reason })) => println!("{name}: {percent}% off, {reason}"),
            Ok(None) => println!("{name}: does not apply"),
            Err(error) => println!("{name}: {error:#}"),
        }
    }
}
