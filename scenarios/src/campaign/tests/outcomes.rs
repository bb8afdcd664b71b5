//! The game's own arithmetic, with no store.

use crate::campaign::game::Action::*;
use crate::campaign::game::Difficulty::{self, IronOath, Stormbound, Wayfinder};
use crate::campaign::game::{Build, Game, Order, Snapshots, value_of};
use crate::campaign::rows::{STRONG_FOE, WEAK_FOE, at_the_guild, on_the_road};
use crate::campaign::script::{Deed, Script};

fn last_result(script: &Script) -> &str {
    let Deed::Act(_, _, Ok(result) | Err(result)) = &script.moves.last().unwrap().deed else { unreachable!() };
    result
}

#[test]
fn all_nine_failures() {
    let fought = |difficulty: Difficulty| on_the_road(difficulty).engage(STRONG_FOE);
    let conceded = |script: Script| script.finish_battle().all([Proceed, Concede]);
    // One adventurer is lost by tick 200, and a second while the retreat is being channelled, unless it starts sooner.
    let retreat =
        |difficulty| conceded(fought(difficulty).fight_to(150).act(Command { tick: 150, order: Order::Retreat }));
    let results = [Wayfinder, Stormbound, IronOath].map(|level| {
        [conceded(fought(level)), retreat(level), on_the_road(level).act(Withdraw)]
            .map(|end| last_result(&end).to_owned())
    });
    let expected = [
        [
            "lost 50, spent 1, strain [1, 1, 0, 0], back at the anchor",
            "lost 30, spent 1, strain [1, 0, 0, 0], back at the anchor",
            "banked 150, discarded 50, 20 crowns for supplies",
        ],
        [
            "lost 100, spent 2, strain [1, 1, 0, 0], back at the anchor",
            "lost 60, spent 2, strain [1, 0, 0, 0], back at the anchor",
            "banked 100, discarded 100, 20 crowns for supplies",
        ],
        [
            "lost 200, spent 4, strain [2, 2, 0, 0], route closed",
            "lost 120, spent 3, strain [1, 1, 1, 1], back at the anchor",
            "banked 50, discarded 150, 20 crowns for supplies",
        ],
    ];
    assert_eq!(results, expected);
}

#[test]
fn a_wayfinder_is_not_strained_by_a_loss_during_the_retreat() {
    let strain = |difficulty| {
        let retreating =
            on_the_road(difficulty).engage(STRONG_FOE).fight_to(110).act(Command { tick: 110, order: Order::Retreat });
        retreating.finish_battle().all([Proceed, Concede]).game().roster[0].strain
    };
    assert_eq!([strain(Wayfinder), strain(Stormbound)], [0, 1]);
}

#[test]
fn no_failure_touches_the_bank() {
    let defeated = on_the_road(IronOath).act(Anchor).engage(STRONG_FOE).finish_battle().all([Proceed, Concede]);
    assert_eq!((value_of(&defeated.game().bank), defeated.game().roster.len()), (200, 4));
}

#[test]
fn a_new_ruleset_starts_at_the_guild_and_changes_the_battle() {
    let battle = |departs_under: Build| {
        let mut game = at_the_guild(Wayfinder).game().clone();
        let fight = [Preview { threat: WEAK_FOE }, Proceed, Proceed, Proceed, Proceed, Fight { to_tick: 10 }];
        for (action, build) in
            [(Depart { supplies: 1 }, departs_under)].into_iter().chain(fight.map(|it| (it, Build::NEWER)))
        {
            game = Game::decode(&game.after("", &action, &build, &Snapshots::new()).unwrap().payload).unwrap();
        }
        (game.ruleset, game.expedition.unwrap().encounter.unwrap().hash)
    };
    let (old, new) = (battle(Build::FIRST), battle(Build::NEWER));
    assert_eq!((old.0, new.0), (1, 2));
    assert_ne!(old.1, new.1);
}

#[test]
fn a_committed_company_cannot_be_changed() {
    let equip = Equip { adventurer: 1, content: "sword" };
    let prepared = on_the_road(Wayfinder).all([Preview { threat: WEAK_FOE }, Proceed]);
    assert!(prepared.allows(&equip));
    assert_eq!(last_result(&prepared.all([Proceed, equip])), "the company is committed");
}
