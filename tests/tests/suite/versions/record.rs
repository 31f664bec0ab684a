//! What a case's results mean for the record.
//!
//! An entry has `versions` by solver, `readings` by quantity, and `bits`: a hash for each kind of machine. A reading is
//! a list of numbers, of which the first is the scale that all are compared on.

use serde_json::{Map, Value};

use super::cases::Case;

/// The version of a solver which has never been recorded.
const FIRST_VERSION: u64 = 1;

pub enum Verdict {
    Same,
    /// The results agree, and this is the entry with this machine's bits added.
    NewMachine(Value),
    /// This entry may take the place of the old one.
    Risen(Value),
    Refused(String),
}

/// `found` is an entry with the bits of this machine alone.
pub fn judge(case: &Case, found: &Value, record: &Map<String, Value>) -> Verdict {
    let solver = case.solver.name();
    let raise = format!(
        "Raise the version of `Component::{:?}`, or of the solver that changed, in sim/src/versions.rs",
        case.solver
    );
    let Some(recorded) = record.get(case.name) else {
        let version = found["versions"][solver].as_u64();
        let highest = record.values().filter_map(|entry| entry["versions"][solver].as_u64()).max();
        return match highest.map_or(version == Some(FIRST_VERSION), |highest| version > Some(highest)) {
            true => Verdict::Risen(found.clone()),
            false => Verdict::Refused(format!(
                "it is not in the record, and a case is added only with a new version. {raise}"
            )),
        };
    };
    let versions =
        || fields(&found["versions"]).map(|(name, now)| (now.as_u64(), recorded["versions"][name].as_u64()));
    if versions().any(|(now, before)| now < before) {
        return Verdict::Refused(format!(
            "a version has fallen, from {} to {}",
            recorded["versions"], found["versions"]
        ));
    }
    // A solver that joins or leaves makes another maker too.
    if found["versions"] != recorded["versions"] {
        return Verdict::Risen(found.clone());
    }
    let (quantity, change) = largest_change(&found["readings"], &recorded["readings"]);
    if change > case.tolerance {
        return Verdict::Refused(format!("`{quantity}` has changed by {change:.1e} of its size. {raise}"));
    }
    let (machine, bits) = fields(&found["bits"]).next().expect("a run has bits");
    match &recorded["bits"][machine] {
        known if known == bits => Verdict::Same,
        Value::Null => {
            println!("{}: within {change:.1e}, in `{quantity}`", case.name);
            let mut entry = recorded.clone();
            entry["bits"][machine] = bits.clone();
            Verdict::NewMachine(entry)
        }
        _ => Verdict::Refused(format!("its last bits or its checkpoint have changed. {raise}")),
    }
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// The quantity that differs most, and by what share of its scale.
pub fn largest_change<'a>(found: &'a Value, recorded: &'a Value) -> (&'a str, f64) {
    let numbers = |reading: &Value| -> Vec<f64> {
        reading.as_str().unwrap_or_default().split_whitespace().map(|word| word.parse().unwrap()).collect()
    };
    let change = |quantity: &str| {
        let [now, before] = [found, recorded].map(|readings| numbers(&readings[quantity]));
        if now.len() != before.len() || now.iter().any(|number| !number.is_finite()) {
            return f64::INFINITY;
        }
        let difference =
            now.iter().zip(&before).map(|(now, before)| (now - before).abs()).fold(0.0, f64::max);
        difference / before[0].max(f64::MIN_POSITIVE)
    };
    let changes =
        fields(found).chain(fields(recorded)).map(|(quantity, _)| (quantity.as_str(), change(quantity)));
    changes.max_by(|a, b| a.1.total_cmp(&b.1)).expect("a case has readings")
}
