//! The URL parser, for `url.js`.

use propfan_vm::{self as vm, Args, Completion, Member};
use url::{Position, Url, form_urlencoded, quirks};

use crate::context::ContextScope;
use crate::{FromJs, IntoJs};

pub(super) static NATIVES: &[Member] = &[
    Member::method("parseUrl", 2, parse),
    Member::method("changeUrl", 3, set_component),
    Member::method("originOfUrl", 1, |cx, args| {
        let url = Url::parse(&string_argument(cx, args, 0)?).ok();
        // The origin of a `blob:` URL is that of the URL in its path, so that host needs the length check too.
        if let Some(url) = &url
            && url.scheme() == "blob"
        {
            check_host(cx, url.path(), None)?;
        }
        url.as_ref().map(quirks::origin).into_raw(ContextScope::from_vm(cx))
    }),
    Member::method("parseQuery", 1, |cx, args| {
        let (cx, query) = (ContextScope::from_vm(cx), string_argument(cx, args, 0)?);
        cx.create_array(
            form_urlencoded::parse(query.as_bytes()).map(|(name, value)| (name.into_owned(), value.into_owned())),
        )
    }),
    Member::method("encodeQueryPart", 1, |cx, args| {
        ContextScope::from_vm(cx).create_string(
            &form_urlencoded::byte_serialize(string_argument(cx, args, 0)?.as_bytes()).collect::<String>(),
        )
    }),
];

/// The maximum input length. The parser cannot be interrupted, and percent-encoding expands text up to nine times.
const MAX_LENGTH: usize = 8 << 20;

fn string_argument(cx: &vm::Context, args: &Args, index: usize) -> Completion<String> {
    let length = args.get(index).as_string().map_or(0, vm::JsString::len);
    if length > MAX_LENGTH {
        return cx.throw_range_error(format_args!("A URL or a query has at most {MAX_LENGTH} characters"));
    }
    cx.allocator().ensure_available(length * 9)?;
    String::from_raw(ContextScope::from_vm(cx), args.get(index))
}

/// The maximum length of a host with its port. IDNA encoding costs far more than the rest of a URL, and DNS allows only
/// 253 bytes.
const MAX_HOST_BYTES: usize = 4096;
const AFTER_HOST: [char; 4] = ['/', '\\', '?', '#'];

fn check_host_length(cx: &vm::Context, host: &str) -> Completion<()> {
    if host.len() > MAX_HOST_BYTES {
        return cx.throw_range_error(format_args!("The host of a URL has at most {MAX_HOST_BYTES} bytes"));
    }
    Ok(())
}

fn check_host(cx: &vm::Context, input: &str, base: Option<&Url>) -> Completion<()> {
    if input.len() <= MAX_HOST_BYTES {
        return Ok(());
    }
    let input = input.trim_matches(|letter| letter <= ' ').replace(['\t', '\n', '\r'], "");
    check_host_length(cx, find_domain(&input, base.map_or("", Url::scheme)).unwrap_or_default())
}

fn before_path(text: &str) -> &str {
    text.split(AFTER_HOST).next().unwrap_or_default()
}

/// Returns the part of `input` that the parser will treat as the domain and port. Only the special schemes have a
/// domain.
fn find_domain<'a>(input: &'a str, base_scheme: &str) -> Option<&'a str> {
    let is_scheme = |text: &str| {
        text.starts_with(|first: char| first.is_ascii_alphabetic())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
    };
    let (scheme, rest) = input.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or((base_scheme, input));
    let after_slashes = rest.trim_start_matches(['/', '\\']);
    let slashes = rest.len() - after_slashes.len();
    match scheme.to_ascii_lowercase().as_str() {
        "file" if slashes == 2 => Some(before_path(after_slashes)),
        scheme @ ("ftp" | "http" | "https" | "ws" | "wss") if slashes >= 2 || scheme != base_scheme => {
            before_path(after_slashes).rsplit('@').next()
        }
        _ => None,
    }
}

fn parse_with_base(cx: &vm::Context, input: &str, base: Option<&Url>) -> Completion<Option<Url>> {
    check_host(cx, input, base).map(|()| Url::options().base_url(base).parse(input).ok())
}

fn parse(cx: &vm::Context, args: &Args) -> Completion {
    if let Some(href) = args.get(0).as_string().filter(|href| args.get(1).is_undefined() && href.len() <= MAX_LENGTH)
        && let vm::Units::Latin1(bytes) = href.units(cx)
        && let Some(bounds) = offsets_if_canonical(bytes)
    {
        return Ok(create_record(cx, href.into(), bounds));
    }
    let (input, base) =
        (string_argument(cx, args, 0)?, args.get(1).defined().map(|_| string_argument(cx, args, 1)).transpose()?);
    match base.map(|base| parse_with_base(cx, &base, None)).transpose()? {
        Some(None) => url_to_record(cx, None),
        base => url_to_record(cx, parse_with_base(cx, &input, base.flatten().as_ref())?),
    }
}

fn set_component(cx: &vm::Context, args: &Args) -> Completion {
    let (href, component, value) =
        (string_argument(cx, args, 0)?, string_argument(cx, args, 1)?, string_argument(cx, args, 2)?);
    match component.as_str() {
        "href" => return url_to_record(cx, parse_with_base(cx, &value, None)?),
        "host" | "hostname" => check_host_length(cx, before_path(&value))?,
        _ => {}
    }
    let changed = Url::parse(&href).map(|mut url| {
        // As the URL Standard requires, a setter ignores an invalid value.
        match component.as_str() {
            "protocol" => _ = quirks::set_protocol(&mut url, &value),
            "username" => _ = quirks::set_username(&mut url, &value),
            "password" => _ = quirks::set_password(&mut url, &value),
            "host" => _ = quirks::set_host(&mut url, &value),
            "hostname" => _ = quirks::set_hostname(&mut url, &value),
            "port" => _ = quirks::set_port(&mut url, &value),
            "pathname" => quirks::set_pathname(&mut url, &value),
            "search" => quirks::set_search(&mut url, &value),
            "hash" => quirks::set_hash(&mut url, &value),
            _ => {}
        }
        url
    });
    url_to_record(cx, changed.ok())
}

/// The component boundaries in a serialized URL. `url.js` depends on this order.
const POSITIONS: [Position; 12] = {
    use Position::*;
    [
        AfterScheme,
        BeforeUsername,
        AfterUsername,
        BeforePassword,
        AfterPassword,
        BeforeHost,
        AfterHost,
        BeforePort,
        AfterPort,
        BeforePath,
        AfterPath,
        AfterQuery,
    ]
};

type ComponentOffsets = [usize; POSITIONS.len()];

fn component_offsets(url: &Url) -> ComponentOffsets {
    POSITIONS.map(|position| match position {
        // The `url` crate returns wrong password positions if there is a username but no password.
        Position::BeforePassword | Position::AfterPassword if url.password().is_none() => {
            url[..Position::AfterUsername].len()
        }
        _ => url[..position].len(),
    })
}

/// The fast path: returns the component offsets of an HTTP or HTTPS URL that is already canonical. Most URLs are, and
/// this is several times faster than the parser.
fn offsets_if_canonical(href: &[u8]) -> Option<ComponentOffsets> {
    let after_scheme = href.strip_prefix(b"https://").or_else(|| href.strip_prefix(b"http://"))?;
    let (host, rest) = after_scheme.split_at(after_scheme.iter().position(|&byte| byte == b'/')?);
    let in_label = |&byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    // A label that starts with a digit may be part of an IPv4 address, and one that starts with "xn--" is Punycode.
    let is_canonical_label = |label: &[u8]| {
        label.first().is_some_and(u8::is_ascii_lowercase) && !label.starts_with(b"xn--") && label.iter().all(in_label)
    };
    (host.len() <= MAX_HOST_BYTES && host.split(|&byte| byte == b'.').all(is_canonical_label)).then_some(())?;
    let (mut after_path, mut after_query) = (rest.len(), rest.len());
    for (at, &byte) in rest.iter().enumerate() {
        match byte {
            // This may start a `.` or `..` segment, which the parser removes.
            b'.' | b'%' if rest[at - 1] == b'/' => return None,
            b'a'..=b'z' | b'@'..=b'Z' | b'('..=b';' | b'$'..=b'&' | b'!' | b'=' | b'_' | b'~' => {}
            b'?' => after_path = after_path.min(at),
            b'#' => (after_path, after_query) = (after_path.min(at), after_query.min(at)),
            _ => return None,
        }
    }
    let (host, path) = (href.len() - after_scheme.len(), href.len() - rest.len());
    Some([
        host - "://".len(),
        host,
        host,
        host,
        host,
        host,
        path,
        path,
        path,
        path,
        path + after_path,
        path + after_query,
    ])
}

/// Returns the array that `url.js` expects: `href`, followed by its component offsets.
fn create_record(cx: &vm::Context, href: vm::Value, bounds: ComponentOffsets) -> vm::Value {
    let item = |index: usize| index.checked_sub(1).map_or(href, |index| vm::Value::int(bounds[index] as i32));
    vm::Array::from_fn(cx, bounds.len() + 1, item).into()
}

fn url_to_record(cx: &vm::Context, url: Option<Url>) -> Completion {
    let Some(url) = &url else { return Ok(vm::Value::UNDEFINED) };
    Ok(create_record(cx, ContextScope::from_vm(cx).create_string(url.as_str())?, component_offsets(url)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_path_agrees_with_the_parser() {
        let pieces =
            ["a", "b.c", "z9", "/", "/", "/", ".", "..", "%2e", "%2E", "xn--", "-", "0x1", "7", "?", "#", ":80"];
        let (mut seed, mut fast_path_count) = (1u64, 0);
        let mut next = |limit: usize| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (seed >> 33) as usize % limit
        };
        for _ in 0..100_000 {
            let mut href = String::from(["http://", "https://", "https://a", "http://a/"][next(4)]);
            for _ in 0..next(9) {
                match pieces.get(next(pieces.len() + 3)) {
                    Some(piece) => href.push_str(piece),
                    None => href.push(char::from(next(128) as u8)),
                }
            }
            if let Some(fast_bounds) = offsets_if_canonical(href.as_bytes()) {
                let url = Url::parse(&href).unwrap();
                assert_eq!((href.as_str(), fast_bounds), (url.as_str(), component_offsets(&url)));
                fast_path_count += 1;
            }
        }
        assert!(fast_path_count > 10_000, "{fast_path_count}");
    }
}
