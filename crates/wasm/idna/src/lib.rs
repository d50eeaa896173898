//! What `url` needs of the `idna` crate, done by the host's `URL`.
//!
//! Both follow the URL Standard, and the host has Unicode's tables already. They would add 50 kB to the download.

use std::borrow::Cow;

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = URL)]
    type HostUrl;
    #[wasm_bindgen(constructor, js_class = "URL", catch)]
    fn new(url: &str) -> Result<HostUrl, JsValue>;
    #[wasm_bindgen(method, getter, js_class = "URL")]
    fn hostname(this: &HostUrl) -> String;
}

/// The domain is not valid.
#[derive(Debug)]
pub struct Errors;

/// Which ASCII characters a domain may not have.
pub enum AsciiDenyList {
    /// The URL Standard's forbidden domain code points.
    URL,
}

/// The domain in lower case and Punycode.
pub fn domain_to_ascii_from_cow(domain: Cow<'_, [u8]>, _: AsciiDenyList) -> Result<Cow<'_, str>, Errors> {
    let domain = str::from_utf8(&domain).map_err(|_| Errors)?;
    if domain.is_empty() {
        return Ok(Cow::Borrowed(""));
    }
    // The host would drop some of these, and take others for the end of the domain.
    if has_forbidden(domain) {
        return Err(Errors);
    }
    let ascii = HostUrl::new(&format!("http://{domain}/")).map_err(|_| Errors)?.hostname();
    // Unicode's mapping can bring them in too, and not every host checks for that.
    if has_forbidden(&ascii) { Err(Errors) } else { Ok(Cow::Owned(ascii)) }
}

/// A host's `URL` cannot decode Punycode, so this leaves the domain as it is. The module never shows one in Unicode.
pub fn domain_to_unicode(domain: &str) -> (String, Result<(), Errors>) {
    (domain.to_owned(), Ok(()))
}

fn has_forbidden(domain: &str) -> bool {
    domain.bytes().any(|byte| byte.is_ascii_control() || b" #%/:<>?@[\\]^|".contains(&byte))
}
