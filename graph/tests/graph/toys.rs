//! A simulation that adds up rates over time.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_graph::*;

const RATE: WireType<Signal> = WireType::new("a rate", [0; 3]);
const TOTAL: WireType<f64> = WireType::new("a total", [0; 3]);
const RATE_INPUT: OneInput<Signal> = RATE.one("rate");
const RATES_INPUT: ManyInput<Signal> = RATE.many("rates");
const TOTAL_INPUT: OneInput<f64> = TOTAL.one("total");

pub const PROJECT: &str = r#"(
    version: 1,
    controls: {
        "speed": 24,
    },
    nodes: {
        "tap": (type: "rate", params: {"rate": Expr("speed")}),
        "pipe": (type: "pipe", inputs: {"rate": "tap.rate"}),
        "sum": (type: "sum", inputs: {"rates": "pipe.rate"}),
        "meter": (type: "meter", inputs: {"total": "sum.total"}),
    },
)"#;

pub fn registry() -> Registry {
    let rate = Operation::once(|context| Ok(context.signal("rate")), "rate", RATE);
    let pipe = || Operation::once(|context| Ok(Signal::clone(&context.input(RATE_INPUT))), "rate", RATE);
    let sum = Operation::simulate(
        |context| Ok(Arc::new(Sum { rates: context.inputs(RATES_INPUT), total: 0.0 })),
        "total",
        TOTAL,
    );
    let meter = Operation::probe(|context| Ok(*context.input(TOTAL_INPUT) * context.number("gain")));
    let plain = |id, operation| Descriptor::new(id, id, "Toys", operation, "");
    Registry::new([
        plain("rate", rate).param(ParamSpec::number("rate", 1.0, "", "").at_least(0.0).animated()),
        plain("file", pipe()).input(RATE_INPUT, "").param(ParamSpec::path("path", &[], "")),
        plain("pipe", pipe()).input(RATE_INPUT, "").param(ParamSpec::number("bore", 1.0, "m", "")),
        plain("sum", sum).input(RATES_INPUT, ""),
        plain("meter", meter).input(TOTAL_INPUT, "").param(ParamSpec::number("gain", 1.0, "", "")),
    ])
}

#[derive(Clone)]
struct Sum {
    rates: Vec<Arc<Signal>>,
    total: f64,
}

impl Simulation for Sum {
    fn maker(&self) -> String {
        "toy".into()
    }

    fn stages(&self) -> Vec<Stage> {
        vec![Stage::new("add", "sum", Phase::Step, Placement::without_kernel()).writing("total", 8)]
    }

    fn outline(&self) -> Data {
        Arc::new(())
    }

    fn start(&self, _: &AtomicBool) -> Result<Box<dyn Stepper>, Diagnostic> {
        Ok(Box::new(self.clone()))
    }

    fn encode(&self, frame: &Data) -> Result<Vec<u8>, Diagnostic> {
        Ok(frame.downcast_ref::<f64>().unwrap().to_le_bytes().into())
    }

    fn decode(&self, payload: &[u8]) -> Result<Data, Diagnostic> {
        Ok(Arc::new(f64::from_le_bytes(payload.try_into().unwrap())))
    }
}

impl Stepper for Sum {
    fn advance(&mut self, interval: Interval, _: &AtomicBool) -> Result<Stepped, Diagnostic> {
        for rate in &self.rates {
            let Value::Number(rate) = rate.at(interval.frame.into())? else { panic!("a rate is a number") };
            self.total += rate * interval.seconds;
        }
        Ok(Stepped::default())
    }

    fn publish(&mut self) -> Result<Published, Diagnostic> {
        Ok(Published {
            frame: Arc::new(self.total),
            state_hash: blake3::hash(&self.total.to_le_bytes()).into(),
            particles: 0,
        })
    }

    fn save(&mut self) -> Result<Saving, Diagnostic> {
        let total = self.total;
        Ok(Box::new(move || Ok(total.to_le_bytes().into())))
    }

    fn restore(&mut self, saved: &[u8], _: &AtomicBool) -> Result<(), Diagnostic> {
        self.total = f64::from_le_bytes(saved.try_into().unwrap());
        Ok(())
    }
}

pub fn parse(text: &str) -> Document {
    Document::parse(text, None).unwrap()
}

/// [`PROJECT`] with one piece of its text replaced.
pub fn edited(from: &str, to: &str) -> String {
    assert!(PROJECT.contains(from), "the project has no `{from}`");
    PROJECT.replace(from, to)
}

pub fn compiled(text: &str) -> Compiled {
    compile(&parse(text), &registry(), &mut Files::default())
}
