//! Counting sequences, which have many distinct tokens and still prove nothing.

/// The share of `text` that only goes on counting: the same separator and the same step again.
pub fn counting_share(text: &str) -> f64 {
    let text = text.as_bytes();
    let (mut at, mut predictable) = (0, 0);
    let (mut last_value, mut last_step, mut last_separator) = (None, None, &text[..0]);
    while let Some(gap) = text[at..].iter().position(u8::is_ascii_digit) {
        let separator = &text[at..at + gap];
        let (value, size) = leading_number(&text[at + gap..]);
        let step = last_value.map(|last| value.wrapping_sub(last));
        if step.is_some() && step == last_step && separator == last_separator {
            predictable += gap + size;
        }
        (last_value, last_step, last_separator) = (Some(value), step, separator);
        at += gap + size;
    }
    predictable as f64 / text.len().max(1) as f64
}

/// The value, modulo 2^64, and the bytes of a decimal or `0x` number.
fn leading_number(text: &[u8]) -> (u64, usize) {
    let (radix, prefix) = match text {
        [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => (16, 2),
        _ => (10, 0),
    };
    let digits = text[prefix..].iter();
    digits.map_while(|&byte| char::from(byte).to_digit(radix)).fold(
        (0, prefix),
        |(value, size): (u64, _), digit| {
            let shifted = value.wrapping_mul(radix.into());
            (shifted.wrapping_add(digit.into()), size + 1)
        },
    )
}
