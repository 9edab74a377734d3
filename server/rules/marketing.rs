//! The invented campaign data that a new data folder starts with.

use std::sync::Arc;

use arrow::array::*;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tabledock::Result;

pub const NAME: &str = "samples/marketing";

const ROWS: i64 = 1_000;
/// 2025-01-01, in days since 1970.
const FIRST_DAY: i32 = 20_089;
/// With each one's share of views that lead to a click, and its cents per click.
const CHANNELS: [(&str, f64, f64); 5] = [
    ("search", 0.045, 130.0),
    ("social", 0.012, 70.0),
    ("email", 0.03, 12.0),
    ("display", 0.005, 45.0),
    ("video", 0.008, 95.0),
];
const PLACES: [(&str, &str); 8] = [
    ("Americas", "US"),
    ("Americas", "BR"),
    ("Americas", "CA"),
    ("Europe", "DE"),
    ("Europe", "FR"),
    ("Europe", "GB"),
    ("Asia Pacific", "JP"),
    ("Asia Pacific", "AU"),
];
const THEMES: [&str; 6] = [
    "Fresh Start",
    "Weekend Deals",
    "Back in Stock",
    "Member Days",
    "Last Call",
    "Bundle and Save",
];
const PRODUCTS: [&str; 6] =
    ["tents", "backpacks", "trail shoes", "rain jackets", "camp stoves", "headlamps"];
const AUDIENCES: [&str; 4] = ["new visitors", "returning customers", "lapsed customers", "members"];
const DEVICES: [&str; 3] = ["mobile", "desktop", "tablet"];

struct Campaign {
    theme: &'static str,
    product: &'static str,
    channel: &'static str,
    place: (&'static str, &'static str),
    audience: &'static str,
    device: &'static str,
    day: i32,
    impressions: i64,
    clicks: i64,
    conversions: i64,
    spend_cents: i128,
    revenue_cents: i128,
    /// None if nobody rated it.
    rating: Option<f64>,
    reported_second: i64,
}

fn invent(random: &mut ChaCha8Rng) -> Campaign {
    fn pick<T: Copy>(random: &mut ChaCha8Rng, choices: &[T]) -> T {
        choices[random.random_range(0..choices.len())]
    }
    let (channel, click_share, click_cents) = pick(random, &CHANNELS);
    let reach: i64 = random.random_range(40..600);
    let impressions = reach * reach + random.random_range(0..1_000);
    let clicks = (impressions as f64 * click_share * random.random_range(0.5..1.5)) as i64;
    let conversions = (clicks as f64 * random.random_range(0.005..0.06)) as i64;
    let day = FIRST_DAY + random.random_range(0..365);
    Campaign {
        theme: pick(random, &THEMES),
        product: pick(random, &PRODUCTS),
        channel,
        place: pick(random, &PLACES),
        audience: pick(random, &AUDIENCES),
        device: pick(random, &DEVICES),
        day,
        impressions,
        clicks,
        conversions,
        spend_cents: (clicks as f64 * click_cents * random.random_range(0.8..1.2)) as i128,
        revenue_cents: i128::from(conversions) * random.random_range(2_500..12_000),
        rating: random.random_bool(0.85).then(|| f64::from(random.random_range(25..=50)) / 10.0),
        reported_second: i64::from(day + 14) * 86_400 + random.random_range(0..86_400),
    }
}

pub fn rows() -> Result<RecordBatch> {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let all: Vec<Campaign> = (0..ROWS).map(|_| invent(&mut random)).collect();
    let text = |value: fn(&Campaign) -> &str| {
        Arc::new(StringArray::from_iter_values(all.iter().map(value))) as ArrayRef
    };
    let count = |value: fn(&Campaign) -> i64| {
        Arc::new(Int64Array::from_iter_values(all.iter().map(value))) as ArrayRef
    };
    let money = |cents: fn(&Campaign) -> i128| {
        let amounts = Decimal128Array::from_iter_values(all.iter().map(cents))
            .with_precision_and_scale(12, 2);
        amounts.map(|amounts| Arc::new(amounts) as ArrayRef)
    };
    let reported = TimestampSecondArray::from_iter_values(all.iter().map(|c| c.reported_second));
    Ok(RecordBatch::try_from_iter([
        ("id", Arc::new(Int64Array::from_iter_values(1..=ROWS)) as ArrayRef),
        ("campaign", text(|c| c.theme)),
        ("product", text(|c| c.product)),
        ("channel", text(|c| c.channel)),
        ("region", text(|c| c.place.0)),
        ("country", text(|c| c.place.1)),
        ("audience", text(|c| c.audience)),
        ("device", text(|c| c.device)),
        ("start_date", Arc::new(Date32Array::from_iter_values(all.iter().map(|c| c.day)))),
        ("impressions", count(|c| c.impressions)),
        ("clicks", count(|c| c.clicks)),
        ("conversions", count(|c| c.conversions)),
        ("spend", money(|c| c.spend_cents)?),
        ("revenue", money(|c| c.revenue_cents)?),
        ("rating", Arc::new(all.iter().map(|c| c.rating).collect::<Float64Array>())),
        (
            "profitable",
            Arc::new(
                all.iter().map(|c| Some(c.revenue_cents > c.spend_cents)).collect::<BooleanArray>(),
            ),
        ),
        ("reported_at", Arc::new(reported.with_timezone("UTC"))),
    ])?)
}
