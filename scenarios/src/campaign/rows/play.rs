//! The rows about play: transactions, battles, clocks and failure.

use super::{STRONG_FOE, WEAK_FOE, at_the_guild, on_the_road};
use crate::campaign::game::Action::*;
use crate::campaign::game::Difficulty::{self, IronOath, Stormbound, Wayfinder};
use crate::campaign::game::{Build, Order};
use crate::campaign::row::Row;
use crate::campaign::script::Script;
use crate::campaign::{Damage, Feature};
use crate::store::Slot;

const DAY_SECS: i64 = 24 * 60 * 60;
/// The hash on which the battle ends when nothing interrupts it, with one directive at tick 395.
const FINAL_HASH: &str = "18df101dd80ae0dd3a3d3822769641f1";
const FULL_CACHE: &str = "node 2, 4 supplies, cache 200 [120 scrap, 1 relic]";

pub(super) fn rows() -> Vec<Row> {
    [transactions(), battles(), clocks(), failures(), vec![random_play()]].into_iter().flatten().collect()
}

/// At tick 400, after a directive at tick 395.
fn in_battle() -> Script {
    let directive = Command { tick: 395, order: Order::Directive };
    on_the_road(Wayfinder).engage(WEAK_FOE).fight_to(390).act(directive).fight_to(400)
}

fn transactions() -> Vec<Row> {
    let guild = || at_the_guild(Wayfinder).start();
    let directive = Command { tick: 404, order: Order::Directive };
    let reward = in_battle().finish_battle().all([Proceed, Proceed]).start();
    vec![
        Row::new(
            "equip-commit",
            "the old loadout or all of the new one",
            guild().act(Equip { adventurer: 0, content: "sword" }),
        )
        .ends("company", "ash with sword, bree, cole, dara")
        .ends("guild", "150 crowns, bag [staff]"),
        Row::new("purchase-duplicate", "one cost and one item", guild().act(Buy("lamp")).again(0).clash(Buy("bow")))
            .ends("guild", "110 crowns, bag [sword, lamp]"),
        Row::new(
            "directive-duplicate",
            "one charge and one event",
            on_the_road(Wayfinder).engage(WEAK_FOE).fight_to(400).start().act(directive).again(0).fight_to(410),
        )
        .ends("battle", "tick 410, casting, 1 charges, 1 strikes"),
        Row::new(
            "reward-crash",
            "one cache line, for the card that was chosen",
            reward.act(Claim { card: 1 }).again(0).act(Proceed),
        )
        .ends("expedition", "node 3, 4 supplies, cache 230 [120 scrap, 1 relic, 1 amber]"),
        Row::new(
            "anchor-crash",
            "the whole cache is banked once, or none of it",
            on_the_road(Wayfinder).start().act(Anchor).again(0),
        )
        .ends("bank", "200 [120 scrap, 1 relic]")
        .ends("expedition", "node 2, 4 supplies, cache 0 []"),
    ]
}

fn battles() -> Vec<Row> {
    let won = |row: Row| row.ends("battle hash", FINAL_HASH);
    let suspended = in_battle().fight_to(410).start().fight_to(417).finish_battle();
    let to_the_end = || in_battle().fight_to(410).start().finish_battle();
    vec![
        won(Row::new("battle-suspend", "a suspend in mid-cast at tick 417 resumes there", suspended)).keeps(
            "suspend",
            |seen| {
                let is_suspended = seen.has("fight-53") && !seen.has("fight-54");
                let resumes = (seen.get_fact("battle"), seen.get_fact("replayed from"));
                let is_right = resumes == (Some("tick 417, casting, 1 charges, 1 strikes"), Some("417"));
                (is_suspended == is_right).then_some(()).ok_or(format!("the suspended battle is at {resumes:?}"))
            },
        ),
        won(Row::new("battle-crash", "a snapshot that the pointer never reached is not used", to_the_end())),
        won(Row::new(
            "outcome-crash",
            "the same report and the same cards",
            in_battle().fight_to(u32::MAX).start().all([Lock, Proceed, Proceed]),
        ))
        .ends("encounter", "RewardPending, Victory, draft [pearl, amber, ember]"),
        won(Row {
            needs: vec![Feature::Snapshots],
            damage_before_restart: Some(Damage::Snapshots(Slot::First)),
            ..Row::new(
                "all-snapshots-corrupt",
                "the battle restarts from its seed and replays its commands",
                to_the_end(),
            )
        })
        .ends("replayed from", "0")
        .ends("expedition", FULL_CACHE),
        won(Row {
            builds: [Build::FIRST, Build::NEWER],
            ..Row::new("upgrade-mid-battle", "a newer build ends the battle under its stored ruleset", to_the_end())
        }),
    ]
}

fn clocks() -> Vec<Row> {
    let shopping = at_the_guild(Wayfinder).start().act(Buy("bow"));
    vec![
        Row {
            clock_shift_secs: -DAY_SECS,
            ..Row::new("clock-rollback", "a clock set back a day is only a diagnostic", shopping)
        }
        .ends("clock", "moved -86400 s")
        .ends("guild", "90 crowns, bag [sword, bow]"),
        Row {
            clock_shift_secs: 7 * DAY_SECS,
            ..Row::new("seven-day-offline", "a week away moves nothing", in_battle().start().fight_to(410))
        }
        .ends("clock", "plausible")
        .ends("battle", "tick 410, casting, 1 charges, 1 strikes")
        .ends("expedition", FULL_CACHE)
        .ends("guild", "150 crowns, bag [sword]"),
    ]
}

fn failures() -> Vec<Row> {
    let defeat = |difficulty: Difficulty| {
        on_the_road(difficulty).engage(STRONG_FOE).fight_to(u32::MAX).start().all([Lock, Proceed, Concede]).again(2)
    };
    vec![
        Row::new("wayfinder-defeat", "50 of 200 lost, 1 supply spent, 1 strain for each of two", defeat(Wayfinder))
            .ends("expedition", "node 0, 3 supplies, cache 150 [70 scrap, 1 relic]")
            .ends("company", "ash with staff strain 1, bree strain 1, cole, dara"),
        Row::new(
            "stormbound-withdrawal",
            "100 of 200 banked, and the expedition ends",
            on_the_road(Stormbound).start().act(Withdraw).again(0),
        )
        .ends("bank", "100 [100 scrap]")
        .ends("expedition", "none")
        .ends("guild", "170 crowns, bag [sword]"),
        Row::new(
            "iron-oath-defeat",
            "cache and supplies are lost, the route closes, the roster stays",
            defeat(IronOath),
        )
        .ends("bank", "0 []")
        .ends("expedition", "none")
        .ends("guild", "150 crowns, bag [sword]")
        .ends("company", "ash with staff, bree, cole, dara"),
    ]
}

fn random_play() -> Row {
    let near_victory = in_battle().fight_to(420).start();
    Row {
        random: Some(choose),
        ..Row::new("random-play", "drawn moves, with repeats and refusals among them", near_victory)
    }
}

/// Most choices pick among the legal actions, so that play gets somewhere.
fn choose(script: Script, choices: &[u8]) -> Script {
    choices.iter().fold(script, |script, choice| {
        let (kind, pick) = (choice % 8, usize::from(choice / 8));
        let order = if pick % 4 == 0 { Order::Retreat } else { Order::Directive };
        let mut actions = vec![
            Lock,
            Proceed,
            Fight { to_tick: script.next_snapshot() },
            Claim { card: pick % 3 },
            Concede,
            Command { tick: script.tick(), order },
            Anchor,
            Withdraw,
            Gather { reward: "scrap", quantity: 7, unit_risk: 3 },
            Buy("lamp"),
            Buy("bow"),
            Equip { adventurer: pick % 4, content: "sword" },
            Depart { supplies: 2 },
            Preview { threat: 20 * STRONG_FOE },
        ];
        match kind {
            0 => return script.again(pick),
            1 => {}
            _ => actions.retain(|action| script.allows(action)),
        }
        let action = actions.swap_remove(pick % actions.len());
        script.act(action)
    })
}
