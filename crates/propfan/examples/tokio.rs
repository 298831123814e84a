//! Scripts that await Rust futures, each awaited in turn by a tokio task.
//!
//!     cargo run -p propfan --example tokio

use std::time::Duration;

use propfan::{Error, Feature, Promise, Result, Runtime};

const HANDLER: &str = "
    async function handle(items) {
        const timeout = new Promise(resolve => setTimeout(resolve, 500, 'too slow'));
        const stock = Promise.all(items.map(item => stockOf(item).catch(error => error.message)));
        return `${items}: ${await Promise.race([stock, timeout])}`;
    }";

async fn stock_of(item: String) -> Result<usize> {
    tokio::time::sleep(Duration::from_millis(20)).await;
    if item == "unicorns" { Err(Error::new("not sold here")) } else { Ok(item.len() * 3) }
}

async fn serve(items: Vec<&'static str>) -> Result<String> {
    let mut runtime = Runtime::builder().feature(Feature::Timers).time_limit(Duration::from_secs(2)).build();
    runtime.set_function("stockOf", stock_of)?;
    runtime.eval::<()>(HANDLER)?;
    let response: Promise = runtime.call("handle", (items,))?;
    runtime.wait(response).await
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    for task in [vec!["tea", "coffee"], vec!["cocoa", "unicorns"]].map(|items| tokio::spawn(serve(items))) {
        println!("{}", task.await??);
    }
    Ok(())
}
