//! `hazard NAME [ARGUMENT…]`: small HSA programs that each do one thing that is hard on a profiler.
//!
//! They are modules of one binary, so that they link once. Each checks what it can see by itself,
//! and prints on stdout what the end-to-end tests compare with the profile.

mod barriers;
mod batches;
mod cooperative;
mod die;
mod direct;
mod exit_in_handler;
mod fields;
mod flood;
mod fork;
mod full_ring;
mod gpus;
mod idle;
mod long_kernel;
mod os;
mod queue_churn;
mod reinit;
mod reload;
mod runs;
mod side_by_side;
mod signals;
mod soak;
mod waves;
mod workload;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["barriers"] => barriers::run(),
        ["barrier-batches"] => barriers::run_in_batches(),
        ["batches"] => batches::run(),
        ["cooperative"] => cooperative::run(),
        ["die", how] => die::run(how, 300),
        ["die", how, count] => die::run(how, count.parse()?),
        ["direct"] => direct::run(false),
        ["direct", "two", size] => direct::run_two(size.parse()?),
        ["direct", "two-waiting"] => direct::run_two_waiting(),
        ["direct", "mixed"] => direct::run(true),
        ["exit-in-handler"] => exit_in_handler::run(),
        ["fields"] => fields::run(),
        ["flood", how] => flood::run(how),
        ["fork", how] => fork::run(how),
        ["full-ring", size] => full_ring::run(size.parse()?),
        ["gpus"] => gpus::run(),
        ["idle"] => idle::run(),
        ["long-kernel"] => long_kernel::run(),
        ["queue-churn"] => queue_churn::run(),
        ["reinit"] => reinit::run(),
        ["reload", threads] => reload::run(threads.parse()?),
        ["reload-again", loads] => reload::run_again(loads.parse()?),
        ["rename", name] => reload::run_as(name),
        ["runs", how] => runs::run(how),
        ["soak", count] => soak::run(count.parse()?),
        ["side-by-side", how] => side_by_side::run(how),
        ["signals", how] => signals::run(how),
        ["waves", how] => waves::run(how),
        _ => bail!("no such hazard: {arguments:?}"),
    }
}
