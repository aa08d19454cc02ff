//! The values of integer and string tokens.

pub(super) fn integer(text: &str) -> Option<i64> {
    let digits = text.trim_start_matches('-');
    let magnitude = match digits {
        "true" => 1,
        "false" => 0,
        _ => match digits.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).ok()?,
            None => digits.parse().ok()?,
        },
    } as i64;
    Some(if digits.len() < text.len() {
        magnitude.wrapping_neg()
    } else {
        magnitude
    })
}

/// Text without quotes comes back as it is.
pub(super) fn unquote(text: &str) -> String {
    let Some(inner) = text.strip_prefix('"').and_then(|it| it.strip_suffix('"')) else {
        return text.into();
    };
    let (mut bytes, mut rest) = (Vec::new(), inner.as_bytes());
    loop {
        let (byte, length) = match *rest {
            [] => return String::from_utf8_lossy(&bytes).into(),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', high, low, ..] if let Some(byte) = hex_byte([high, low]) => (byte, 3),
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

pub(super) fn hex_byte(digits: [u8; 2]) -> Option<u8> {
    let [high, low] = digits.map(|digit| char::from(digit).to_digit(16));
    Some((high? << 4 | low?) as u8)
}
