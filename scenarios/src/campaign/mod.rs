//! The recovery matrix of a campaign save.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use faultfs::Fs;
use lastwrite::{AnyResult, Builder, Fault, Observation, Ops, Suite};
use serde::{Deserialize, Serialize};

use crate::store::Slot;

const PRICE: u32 = 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Guild {
    crowns: u32,
    bag: Vec<String>,
    weapon: String,
}

type Action = fn(&mut Guild) -> Result<String, String>;

/// The rows of the matrix.
pub fn suite() -> Suite {
    Suite::new()
        .with(row("equip-commit", equip, 1).expect_fact("guild", r#"100 crowns, holds sword, has ["staff"]"#))
        .with(
            row("purchase-duplicate", buy, 2).expect_fact("guild", r#"70 crowns, holds staff, has ["sword", "lamp"]"#),
        )
}

fn equip(guild: &mut Guild) -> Result<String, String> {
    let sword = guild.bag.iter_mut().find(|item| *item == "sword").ok_or("there is no sword")?;
    std::mem::swap(sword, &mut guild.weapon);
    Ok("equipped".to_owned())
}

fn buy(guild: &mut Guild) -> Result<String, String> {
    guild.crowns = guild.crowns.checked_sub(PRICE).ok_or("too few crowns")?;
    guild.bag.push("lamp".to_owned());
    Ok("receipt".to_owned())
}

fn play(fs: &Arc<dyn Fs>, ops: &Ops, id: &str, action: Action, deliveries: usize) -> AnyResult {
    let mut slot = Slot::open(fs)?;
    (0..deliveries).try_for_each(|_| ops.run(id, || slot.commit(id, |step| ops.step(step), action)).map(drop))
}

fn row(name: &'static str, action: Action, deliveries: usize) -> Builder<Arc<dyn Fs>> {
    lastwrite::fs_scenario(format!("campaign/{name}"))
        .faults([Fault::Kill, Fault::Ext4, Fault::Posix, Fault::Sigkill, Fault::Errno, Fault::Fsync])
        .setup(|fs| Slot::create(fs, Guild { crowns: 100, bag: vec!["sword".to_owned()], weapon: "staff".to_owned() }))
        .workload(move |fs, ops| play(fs, ops, name, action, deliveries))
        .recover(|fs| -> AnyResult<Observation> {
            let active = Slot::<Guild>::open(fs)?.active;
            let Guild { crowns, bag, weapon } = active.state;
            let guild = format!("{crowns} crowns, holds {weapon}, has {bag:?}");
            Ok(Observation::new()
                .have(active.results.keys())
                .hash(crc32fast::hash(guild.as_bytes()))
                .fact("guild", guild))
        })
        .resume_with_workload()
}
