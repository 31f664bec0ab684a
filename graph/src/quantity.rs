//! Numbers as people type them: `5 cm`, `1/24`, `30 rpm`.

use std::f64::consts::PI;

use crate::expression::parse;
use crate::value::Value;

/// The units of each quantity, with their sizes in the first.
const QUANTITIES: &[&[(&str, f64)]] = &[
    &[
        ("m", 1.0),
        ("mm", 1e-3),
        ("cm", 0.01),
        ("km", 1e3),
        ("um", 1e-6),
        ("in", 0.0254),
        ("\"", 0.0254),
        ("ft", 0.3048),
    ],
    &[
        ("m/s", 1.0),
        ("cm/s", 0.01),
        ("mm/s", 1e-3),
        ("km/h", 1.0 / 3.6),
        ("mph", 0.44704),
        ("kn", 1852.0 / 3600.0),
    ],
    &[("m/s2", 1.0), ("g", 9.81)],
    &[("deg", 1.0), ("rad", 180.0 / PI), ("turn", 360.0), ("turns", 360.0)],
    &[("deg/s", 1.0), ("rpm", 6.0), ("rad/s", 180.0 / PI), ("Hz", 360.0)],
    &[("s", 1.0), ("ms", 1e-3), ("min", 60.0), ("h", 3600.0)],
    &[("1/s", 1.0), ("/s", 1.0), ("Hz", 1.0)],
    &[("frames/s", 1.0), ("fps", 1.0), ("Hz", 1.0)],
    &[("kg", 1.0), ("g", 1e-3), ("t", 1e3), ("lb", 0.453_592_37)],
    &[("kg/m3", 1.0), ("g/cm3", 1e3), ("g/mL", 1e3), ("kg/L", 1e3), ("g/L", 1.0)],
    &[("L/s", 1.0), ("mL/s", 1e-3), ("L/min", 1.0 / 60.0), ("m3/s", 1e3), ("m3/h", 1.0 / 3.6)],
    &[("Pas", 1.0), ("mPas", 1e-3), ("cP", 1e-3), ("P", 0.1)],
    &[("Pa", 1.0), ("kPa", 1e3), ("MPa", 1e6), ("GPa", 1e9), ("bar", 1e5)],
    &[("N", 1.0), ("kN", 1e3)],
    &[("Nm", 1.0), ("kNm", 1e3)],
    &[("N/m", 1.0), ("mN/m", 1e-3), ("kN/m", 1e3), ("N/mm", 1e3)],
    &[("", 1.0), ("%", 0.01)],
];

/// A unit as a plain keyboard gives it.
fn plain(unit: &str) -> String {
    let spelled =
        [("°", "deg"), ("²", "2"), ("³", "3"), ("µ", "u"), ("·", ""), ("^", ""), ("*", ""), (" ", "")];
    spelled.iter().fold(unit.to_owned(), |unit, (sign, letters)| unit.replace(sign, letters))
}

fn constant(text: &str) -> Result<f64, String> {
    match parse(text, &mut |name| Err(format!("`{name}` is not a number")))?.at(0.0)? {
        Value::Number(number) if number.is_finite() => Ok(number),
        other => Err(format!("{other} is not a finite number")),
    }
}

/// The number of `unit`s that a sum, with any unit of that quantity after it, comes to.
pub fn read_quantity(text: &str, unit: &str) -> Result<f64, String> {
    let target = plain(unit);
    let alone = [(target.as_str(), 1.0)];
    let units = QUANTITIES
        .iter()
        .copied()
        .find(|units| units.iter().any(|(name, _)| *name == target))
        .unwrap_or(&alone);
    let size = |unit: &str| {
        let exact = units.iter().find(|(name, _)| *name == unit);
        // Capitals tell milli from mega, so they count wherever they could matter.
        let loose = || {
            units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit) && !unit.starts_with(['m', 'M']))
        };
        exact.or_else(loose).map(|(_, size)| *size)
    };
    // A decimal comma, since a sum has no other use for one outside brackets.
    let text = if text.contains('(') { text.trim().to_owned() } else { text.trim().replace(',', ".") };
    let with_unit = |(at, _): (usize, char)| {
        let factor = size(&plain(&text[at..]))? / size(&target)?;
        // To twelve digits, so that 7 cm is not 0.07000000000000001 m.
        format!("{:.11e}", constant(&text[..at]).ok()? * factor).parse().ok()
    };
    constant(&text).or_else(|why| {
        let names: Vec<&str> = units.iter().map(|(name, _)| *name).filter(|name| !name.is_empty()).collect();
        let found = text.char_indices().rev().take(12).filter_map(with_unit).last();
        found.ok_or_else(|| format!("{why}. Type a number or a sum, and any of {}", names.join(", ")))
    })
}

#[cfg(test)]
mod tests {
    use super::read_quantity;

    #[test]
    fn sums_and_units_come_to_the_parameters_own_unit() {
        let cases = [
            ("5 cm", "m", 0.05),
            ("7cm", "m", 0.07),
            ("0,5", "m", 0.5),
            ("2 * 3 mm", "m", 0.006),
            ("5 cm", "mm", 50.0),
            ("1/24", "s", 1.0 / 24.0),
            ("24000/1001", "frames/s", 24000.0 / 1001.0),
            ("30 rpm", "°/s", 180.0),
            ("pi rad", "°", 180.0),
            ("45°", "°", 45.0),
            ("0.9 g/cm^3", "kg/m³", 900.0),
            ("120 l/min", "L/s", 2.0),
            ("10 mPa·s", "Pa·s", 0.01),
            ("-1 g", "m/s²", -9.81),
            ("50%", "", 0.5),
            ("20 °C", "°C", 20.0),
        ];
        for (text, unit, expected) in cases {
            assert_eq!(read_quantity(text, unit), Ok(expected), "{text}");
        }
        for (text, unit) in [("5 kg", "m"), ("", "m"), ("1/0", ""), ("5 Mm", "m"), ("(1, 2, 3)", "m")] {
            assert!(read_quantity(text, unit).is_err(), "{text}");
        }
    }
}
