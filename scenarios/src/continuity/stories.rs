//! The stories that are crashed, each with its literal outcome.

use super::acts::Act::{self, *};

#[derive(Clone, Copy)]
pub(super) struct Story {
    pub name: &'static str,
    pub about: &'static str,
    pub safeguard: bool,
    /// Already behind the player when the crashes begin.
    pub before: &'static [Act],
    pub acts: &'static [Act],
    /// Facts after the last act. An object's name gives its place.
    pub outcome: &'static [(&'static str, &'static str)],
}

const STORY: Story = Story { name: "", about: "", safeguard: true, before: &[], acts: &[], outcome: &[] };

const UNSHIFTED: (&str, &str) = ("arrangement", "12: airlock-bay bay-lab lab-refuge lab-vault");
const SHIFTED: (&str, &str) = ("arrangement", "13: airlock-lab lab-refuge lab-vault refuge-bay");
const RESET: (&str, &str) = ("temporary", "Temporary { upgrades: [], offers: 0, mode: None }");
const RETURNED_ONCE: (&str, &str) = ("returned", "[[sensor, projector, capacitor, fork-1, canister]]");

const HANDING_OVER: &[Act] = &[Fill("canister"), StartHandover("canister")];
const HALF_CUT: &[Act] = &[StartWork("hatch"), Finish, StartWork("hatch"), Suspend(50)];
const NOTED: &[Act] = &[Install("fork-1"), NoteInstalled("fork-1"), NoteRoute("bay")];
const IN_AIRLOCK: &[Act] = &[Prepare, Transfer, Arrive];

pub(super) const STORIES: &[Story] = &[
    Story {
        name: "death",
        about: "what was carried returns once, the station shifts once, and the rest stays where it was",
        before: &[
            Take("fork-2"),
            Install("fork-2"),
            Take("scrap"),
            Consume("scrap"),
            Breathe(4),
            Fill("canister"),
            Defeat("crawler-12a"),
            Defeat("crawler-12b"),
            Choose("thunderhead"),
            Prepare,
            StartWork("hatch"),
        ],
        acts: &[Die],
        outcome: &[
            SHIFTED,
            RESET,
            RETURNED_ONCE,
            ("room", "aboard"),
            ("action", "none"),
            ("work", "[]"),
            ("charge", "3"),
            ("sensor", "RigAboard"),
            ("projector", "RigAboard"),
            ("fork-1", "CargoAboard"),
            ("canister", "CargoAboard"),
            ("fork-2", "Fixture(lab)"),
            ("scrap", "Consumed"),
            ("flask", "Floor(lab)"),
            ("oxygen", "suit 6, breathed 4, canister 4, flask 1"),
            ("survivor", "Prepared, confirmed Prepared"),
            ("crowd", "Uncommitted [crawler-13a, crawler-13b]"),
        ],
        ..STORY
    },
    Story {
        name: "two-deaths",
        about: "each death has an identity of its own, and so one shift of its own",
        acts: &[Die, Depart, Drop("sensor"), Die],
        outcome: &[
            ("arrangement", "14: airlock-refuge bay-lab lab-vault refuge-bay"),
            ("sensor", "Floor(airlock)"),
            (
                "returned",
                "[[sensor, projector, capacitor, fork-1, canister], [projector, capacitor, fork-1, canister]]",
            ),
        ],
        ..STORY
    },
    Story {
        name: "living-return",
        about: "a return ends the unchosen offer, and neither shifts the station nor renews its creatures or reward",
        before: &[Defeat("crawler-12a")],
        acts: &[Take("flask"), Defeat("crawler-12b"), Return],
        outcome: &[
            UNSHIFTED,
            RESET,
            ("crowd", "Spent []"),
            ("flask", "CargoAboard"),
            ("sensor", "RigAboard"),
            ("charge", "3"),
        ],
        ..STORY
    },
    Story {
        name: "oxygen",
        about: "gas moves a unit at a time, and stops at an empty vessel and at a full suit",
        before: &[Take("flask")],
        acts: &[Fill("flask"), Fill("flask"), Fill("canister"), Fill("canister"), Fill("canister")],
        outcome: &[("oxygen", "suit 12, breathed 0, canister 3, flask 0")],
        ..STORY
    },
    Story {
        name: "handover-suspended",
        about: "quitting in mid-handover neither finishes it nor undoes the gas that has moved",
        acts: &[Fill("canister"), StartHandover("canister"), Suspend(80)],
        outcome: &[
            ("action", "HandOver(canister) at 80%"),
            ("canister", "Cargo"),
            ("oxygen", "suit 10, breathed 0, canister 4, flask 1"),
        ],
        ..STORY
    },
    Story {
        name: "handover-interrupted",
        about: "a cancel, a displacement and a death each leave the canister carried, so it returns",
        before: HANDING_OVER,
        acts: &[Cancel, StartHandover("canister"), Walk("bay"), StartHandover("canister"), Die],
        outcome: &[
            RETURNED_ONCE,
            ("action", "none"),
            ("canister", "CargoAboard"),
            ("oxygen", "suit 10, breathed 0, canister 4, flask 1"),
        ],
        ..STORY
    },
    Story {
        name: "handover-committed",
        about: "a canister that was handed over does not return",
        before: HANDING_OVER,
        acts: &[Finish, Die],
        outcome: &[("canister", "Sleeve"), ("returned", "[[sensor, projector, capacitor, fork-1]]")],
        ..STORY
    },
    Story {
        name: "installed-part",
        about: "an installed fork stays in its room while the room's neighbours change",
        acts: &[Install("fork-1"), NoteInstalled("fork-1"), Die],
        outcome: &[
            SHIFTED,
            ("fork-1", "Fixture(lab)"),
            ("returned", "[[sensor, projector, capacitor, canister]]"),
            ("journal", "lab Installed(fork-1) in 12 at time 2, current"),
        ],
        ..STORY
    },
    Story {
        name: "bolts-suspended",
        about: "one bolt is cut, and the other resumes half cut",
        acts: HALF_CUT,
        outcome: &[("work", "[bolt-a]"), ("action", "Work(hatch) at 50%")],
        ..STORY
    },
    Story {
        name: "bolts-interrupted",
        about: "a withdrawal and then a death lose only the unfinished bolt",
        before: HALF_CUT,
        acts: &[Walk("bay"), Walk("lab"), StartWork("hatch"), Die],
        outcome: &[("work", "[bolt-a]"), ("action", "none")],
        ..STORY
    },
    Story {
        name: "journal-suspended",
        about: "records keep their time, place and claim through a quit",
        before: NOTED,
        acts: &[Suspend(0)],
        outcome: &[
            UNSHIFTED,
            ("journal", "lab Installed(fork-1) in 12 at time 2, current; lab Route(bay) in 12 at time 3, current"),
        ],
        ..STORY
    },
    Story {
        name: "journal-shifted",
        about: "after a death the route is history, the installed part is still known, and no record is added",
        before: NOTED,
        acts: &[Die],
        outcome: &[
            SHIFTED,
            ("journal", "lab Installed(fork-1) in 12 at time 2, current; lab Route(bay) in 12 at time 3, historical"),
        ],
        ..STORY
    },
    Story {
        name: "rescue-suspended",
        about: "neither closing an empty airlock nor quitting sends the survivor",
        acts: &[Prepare, Transfer, CloseAirlock, Arrive, Suspend(0)],
        outcome: &[("survivor", "InTransfer, confirmed InTransfer")],
        ..STORY
    },
    Story {
        name: "rescue-sent",
        about: "a survivor behind the closed airlock stays sent through a death",
        before: IN_AIRLOCK,
        acts: &[CloseAirlock, Die],
        outcome: &[("survivor", "Sent, confirmed Sent")],
        ..STORY
    },
    Story {
        name: "rescue-safeguard",
        about: "a death before the airlock closes puts the survivor in the refuge, and the astronaut does not know",
        before: IN_AIRLOCK,
        acts: &[Die],
        outcome: &[("survivor", "AtRefuge, confirmed InTransfer")],
        ..STORY
    },
    Story {
        name: "rescue-no-safeguard",
        about: "without the safeguard the same death leaves the outcome open",
        safeguard: false,
        before: IN_AIRLOCK,
        acts: &[Die],
        outcome: &[("survivor", "Unresolved, confirmed InTransfer")],
    },
    Story {
        name: "rescue-confirmed",
        about: "only a visit to the refuge confirms that the survivor is there",
        before: &[Prepare, Transfer, Die, Depart],
        acts: &[Walk("refuge"), Inspect],
        outcome: &[("survivor", "AtRefuge, confirmed AtRefuge")],
        ..STORY
    },
];

/// Its workload is replaced by one that only loads.
pub(super) const LOAD: Story = Story {
    name: "load",
    about: "loading, however often, writes nothing and finishes, resolves and awards nothing",
    before: &[Defeat("crawler-12a"), Prepare, Transfer, Arrive, StartWork("hatch"), Suspend(99)],
    outcome: &[
        UNSHIFTED,
        RESET,
        ("action", "Work(hatch) at 99%"),
        ("crowd", "Unresolved [crawler-12b]"),
        ("returned", "[]"),
        ("survivor", "InTransfer, confirmed InTransfer"),
    ],
    ..STORY
};

/// Its newest commit is damaged before each restart.
pub(super) const ROLLBACK: Story = Story {
    name: "rollback-offer",
    about: "when the newest commit is damaged, the one before is offered with what it would lose",
    acts: &[Take("flask"), Install("fork-1")],
    outcome: &[("offer", "back to 1-take, losing 2-install"), ("flask", "Cargo"), ("fork-1", "Cargo")],
    ..STORY
};
