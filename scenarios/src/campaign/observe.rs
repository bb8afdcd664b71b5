//! What a restart shows of a campaign: the ledger that the harness judges, and the facts that rows spell out.

use lastwrite::{AnyResult, Observation};

use super::game::{Encounter, Game, Line, Phase, SCHEMA, value_of};
use crate::store::{Id, Recovery, Save};

pub(super) const MIGRATE: &str = "migrate";

pub(super) fn observe(save: &Save) -> AnyResult<Observation> {
    let mut seen = Observation::new().have([""; 0]).hash(Id::of(&save.payload)).fact("schema", save.versions.schema);
    seen = seen.fact("clock", save.clock_anomaly_secs.map_or("plausible".to_owned(), |secs| format!("moved {secs} s")));
    let mut last_deed = "start".to_owned();
    if save.versions.schema == SCHEMA {
        let game = Game::decode(&save.payload)?;
        // Only a migration makes a current save with no deed.
        last_deed = game.deeds.last().map_or(MIGRATE, String::as_str).to_owned();
        seen = seen.have(&game.deeds).total("worth", game.worth());
        seen = seen.fact("guild", guild(&game)).fact("company", company(&game)).fact("bank", lines(&game.bank));
        seen = match &game.expedition {
            None => seen.fact("expedition", "none"),
            Some(trip) => {
                let (node, supplies, cache) = (trip.node, trip.supplies, lines(&trip.cache));
                let seen = seen.fact("expedition", format!("node {node}, {supplies} supplies, cache {cache}"));
                trip.encounter.iter().try_fold(seen, |seen, open| encounter(seen, open, save))?
            }
        };
    }
    Ok(match &save.recovery {
        Some(recovery) => seen.rolled_back(last_deed).fact("recovery", notice(recovery)),
        None => seen,
    })
}

fn guild(game: &Game) -> String {
    let name =
        |item: &super::game::Item| format!("{}{}", if item.sealed.is_some() { "sealed " } else { "" }, item.content);
    format!("{} crowns, bag [{}]", game.crowns, game.bag.iter().map(name).collect::<Vec<_>>().join(", "))
}

fn company(game: &Game) -> String {
    let members = game.roster.iter().map(|member| {
        let weapon = member.weapon.as_ref().map_or(String::new(), |item| format!(" with {}", item.content));
        let strain = if member.strain > 0 { format!(" strain {}", member.strain) } else { String::new() };
        format!("{}{weapon}{strain}", member.name)
    });
    members.collect::<Vec<_>>().join(", ")
}

fn lines(lines: &[Line]) -> String {
    let names: Vec<_> = lines.iter().map(|line| format!("{} {}", line.quantity, line.reward)).collect();
    format!("{} [{}]", value_of(lines), names.join(", "))
}

fn encounter(seen: Observation, encounter: &Encounter, save: &Save) -> AnyResult<Observation> {
    let outcome = encounter.outcome.as_ref().map_or(String::new(), |(outcome, _)| format!(", {outcome:?}"));
    let seen =
        seen.fact("encounter", format!("{:?}{outcome}, draft [{}]", encounter.phase, encounter.draft.join(", ")));
    if encounter.phase < Phase::Committed {
        return Ok(seen);
    }
    let (battle, from) = encounter.battle(&save.snapshots)?;
    let casting = if battle.is_casting() { ", casting" } else { "" };
    let state = format!("tick {}{casting}, {} charges, {} strikes", battle.tick, battle.charges, battle.strikes);
    Ok(seen.fact("battle", state).fact("battle hash", Id::of(&battle)).fact("replayed from", from))
}

fn notice(Recovery { boundary, discarded, quarantined, .. }: &Recovery) -> String {
    let discarded = discarded.as_ref().map_or("unknown".to_owned(), |kinds| format!("[{}]", kinds.join(", ")));
    format!("back at the {boundary}, discarded {discarded}, {} quarantined", quarantined.len())
}
