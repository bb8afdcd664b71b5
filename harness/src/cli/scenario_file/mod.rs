//! Scenario files: the settings of `check` as TOML. A mistake is shown on its line, with the remedy.

mod field;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use toml::de::DeTable;

use self::field::{Field, Mistake};
use crate::cli::values;
use crate::scenario::{Body, Commands, Judge, Scenario, Settings, seed};
use crate::support::{Result, RunError};

const MOST_BYTES: u64 = 1 << 20;

/// Each key, with a value to show when its own is of the wrong kind.
const KEYS: [(&str, &str); 32] = [
    ("name", r#""sqlite/wal""#),
    ("about", r#""what this scenario shows""#),
    ("from", r#""fixtures/start""#),
    ("setup", r#""echo old >f""#),
    ("workload", r#"["sed", "-i", "s/old/new/", "f"]"#),
    ("recover", r#""cat f""#),
    ("resume", r#""myapp --continue""#),
    ("server", r#""mydb --port $LASTWRITE_PORT""#),
    ("ready", r#""mydb-ping --port $LASTWRITE_PORT""#),
    ("user", r#""nobody""#),
    ("user-if-root", r#""nobody""#),
    ("needs", r#"{ psql = "postgresql-client" }"#),
    ("relocatable", "true"),
    ("faults", r#"["kill", "ext4", "posix"]"#),
    ("judge", r#""dump""#),
    ("allow", r#"["durability"]"#),
    ("classes", r#"{ currency = "1s", party = "ephemeral" }"#),
    ("depth", "2"),
    ("garbage", "true"),
    ("sector-size", "4096"),
    ("damage", r#"["truncate -s -1 f"]"#),
    ("corrupt-only", r#"["*.sav"]"#),
    ("repairs", "true"),
    ("audit-syncs", "true"),
    ("seed", "42"),
    ("max-states", "500"),
    ("budget", r#""30s""#),
    ("timeout", r#""10s""#),
    ("read-only", "true"),
    ("allow-write", r#"["logs"]"#),
    ("home", "true"),
    ("env", r#"{ MODE = "wal" }"#),
];

/// Reads a scenario file. Its paths are relative to its folder.
pub(crate) fn load(path: &Path) -> Result<Scenario> {
    let refuse =
        |why: &dyn std::fmt::Display| RunError::Invalid(format!("cannot read the scenario file {path:?}: {why}"));
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| refuse(&error))? as u64 > MOST_BYTES {
        return Err(refuse(&"it is over the limit of 1 MiB; move long commands into scripts"));
    }
    let source = String::from_utf8(bytes).map_err(|_| refuse(&"it is not UTF-8 text; save it as UTF-8"))?;
    // To sh, a carriage return in a command of several lines would be part of a word.
    let source = source.replace("\r\n", "\n");
    let root = std::path::absolute(path).and_then(|path| path.with_file_name(".").canonicalize());
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let root = root.map_err(|error| refuse(&error))?;
    let mut scenario = parse(&source, &stem, &root).map_err(|mistake| explain(&mistake, &source, path))?;
    if let Body::Commands(commands) = &mut scenario.body {
        commands.file = path.file_name().map(|name| root.join(name));
    }
    Ok(scenario)
}

fn parse(source: &str, stem: &str, root: &Path) -> std::result::Result<Scenario, Mistake> {
    let table = DeTable::parse(source).map_err(|error| bad_syntax(&error, source))?;
    let (mut name, mut about) = (stem.to_owned(), String::new());
    let mut settings = Settings::default();
    let mut commands = Commands { root: root.to_owned(), ..Commands::default() };
    let (mut judge_span, mut ready_span) = (None, None);
    let mut entries: Vec<_> = table.get_ref().iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    for (key, value) in entries {
        let known = values::one_of("key", key.get_ref(), &KEYS.map(|(key, _)| key));
        let (key, example) = KEYS[known.map_err(Mistake::at(key.span()))?];
        let field = Field { key, example, value };
        match key {
            "name" => name = field.text(scenario_name)?,
            "about" => about = field.text(|text| Ok(text.trim().to_owned()))?,
            "from" => commands.from = Some(field.text(|text| values::start_dir(&root.join(path(text)?)))?),
            "setup" => commands.setup = Some(field.text(values::command)?),
            "workload" => commands.workload = field.arguments()?,
            "recover" => commands.recover = Some(field.text(values::command)?),
            "resume" => commands.resume = Some(field.text(values::command)?),
            "server" => commands.server = Some(field.text(values::command)?),
            "ready" => (commands.ready, ready_span) = (Some(field.text(values::command)?), Some(value.span())),
            "user" => commands.user = Some(field.text(values::user)?),
            "user-if-root" => commands.user_if_root = Some(field.text(values::user)?),
            "needs" => commands.needs = field.table(values::program, values::package)?,
            "relocatable" => commands.relocatable = field.flag()?,
            "faults" => settings.faults = Some(values::distinct(&field.not_empty()?.words(values::fault)?)),
            "judge" => (settings.judge, judge_span) = (Some(field.text(values::judge)?), Some(value.span())),
            "allow" => settings.allow.extend(field.words(values::invariant)?),
            "classes" => settings.classes = field.table(values::class_name, values::rpo)?,
            "depth" => settings.depth = Some(field.scalar(values::depth)?),
            "garbage" => settings.garbage = Some(field.flag()?),
            "sector-size" => settings.sector_bytes = Some(field.scalar(values::sector_size)?),
            "damage" => commands.damage = field.list(values::command)?,
            "corrupt-only" => settings.corrupt_only = field.list(values::glob)?,
            "repairs" => settings.repairs = Some(field.flag()?),
            "audit-syncs" => settings.audit_syncs = Some(field.flag()?),
            "seed" => settings.seed = Some(field.scalar(seed::parse)?),
            "max-states" => settings.max_states = Some(field.scalar(values::max_states)?),
            "budget" => settings.budget = Some(field.scalar(values::time_limit)?),
            "timeout" => settings.timeout = Some(field.scalar(values::time_limit)?),
            "read-only" => settings.read_only = Some(field.flag()?),
            "allow-write" => commands.allow_write = field.list(|text| values::writable(&root.join(path(text)?)))?,
            "home" => commands.home = field.flag()?,
            "env" => commands.env = field.table(values::variable_name, |text| Ok(text.to_owned()))?,
            _ => unreachable!("{key} is listed but not read"),
        }
    }
    if commands.workload.is_empty() {
        let text = r#"there is no workload; above any [table], add a line such as workload = "sed -i s/old/new/ f""#;
        return Err(Mistake { span: None, text: text.into() });
    }
    if commands.ready.is_some() && commands.server.is_none() {
        return Err(Mistake { span: ready_span, text: "there is no server to wait for; add a server command".into() });
    }
    if settings.judge.is_some_and(|mode| mode != Judge::Files) && commands.recover.is_none() {
        let text = r#"this mode judges what recovery prints; add a recover command, or use judge = "files""#;
        return Err(Mistake { span: judge_span, text: text.into() });
    }
    Ok(Scenario { name, about, settings, body: Body::Commands(Box::new(commands)) })
}

/// The line alone would not explain a character that cannot be seen.
fn bad_syntax(error: &toml::de::Error, source: &str) -> Mistake {
    let line = error.span().and_then(|span| source.get(..span.start)).map(|before| before.matches('\n').count());
    let line = line.and_then(|line| source.split('\n').nth(line)).unwrap_or_default();
    let remedy = match line.chars().find(|it| it.is_whitespace() && !matches!(it, ' ' | '\t')) {
        Some('\r') => "save the file with LF or CRLF line ends".to_owned(),
        Some(odd) => format!("replace U+{:04X} on this line with a plain space", u32::from(odd)),
        None => "write each key once, as key = value, with text in quotes".to_owned(),
    };
    Mistake { span: error.span(), text: format!("this is not valid TOML: {}; {remedy}", error.message()) }
}

fn scenario_name(text: &str) -> values::Parsed<String> {
    if text.trim().is_empty() || text.contains(char::is_control) {
        return Err("a name is one line of text; leave this out to use the file's name".into());
    }
    Ok(text.to_owned())
}

/// An empty path would stand for the file's whole folder.
fn path(text: &str) -> values::Parsed<&str> {
    if text.is_empty() { Err(r#"the path is empty; write "." for the folder of this file"#.into()) } else { Ok(text) }
}

fn explain(mistake: &Mistake, source: &str, path: &Path) -> RunError {
    let path = path.to_string_lossy();
    let Some(span) = mistake.span.clone() else { return RunError::Invalid(format!("{path}: {}", mistake.text)) };
    let (cause, remedy) = mistake.text.rsplit_once("; ").unwrap_or((&mistake.text, ""));
    let line = Snippet::source(source).path(&*path).annotation(AnnotationKind::Primary.span(span));
    let help = (!remedy.is_empty()).then(|| Level::HELP.message(remedy));
    let report = Level::ERROR.no_name().primary_title(cause).element(line).elements(help);
    RunError::Invalid(Renderer::plain().render(&[report]))
}
