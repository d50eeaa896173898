//! Checks the Kubernetes manifest against the binary and the image.

use a2ax_config::Period;

use crate::{
    page::{self, blocks},
    support::{a2ax, home, served::Served},
};

/// What a server may need after its drain, to stop programs and close connections.
const SECONDS_TO_CLOSE: u64 = 15;

/// The word after each `key`.
fn values<'a>(text: &'a str, key: &str) -> Vec<&'a str> {
    text.split(key).skip(1).filter_map(|rest| rest.split([',', ' ', '\n', '"', ']']).next()).collect()
}

#[tokio::test]
async fn the_manifest_fits_the_drain_the_probes_and_the_images_port() {
    let text = page::read("docs/deployment.md");
    let manifest = blocks(&text, "yaml").concat();
    let seconds = |key| values(&manifest, key)[0].parse::<u64>().unwrap();

    let help = a2ax(&["serve", "--help"]).await.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    let (_, about_drain) = help.split_once("--drain <").unwrap();
    let drain: Period = values(about_drain, "[default: ")[0].parse().unwrap();
    assert_eq!(drain.0, a2ax_server::Builder::DEFAULT_DRAIN);
    assert!(seconds("terminationGracePeriodSeconds: ") >= seconds("[sleep, \"") + drain.0.as_secs() + SECONDS_TO_CLOSE);

    assert_eq!(values(&manifest, "containerPort: "), values(&page::read("Dockerfile"), "EXPOSE "));
    assert!(values(&manifest, "kind: ").contains(&"Service"));
    let served = Served::start(&home(), &["demo", "--empty"]).await;
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let probes = values(&manifest, "path: ");
    assert_eq!(probes.len(), 3);
    for path in probes {
        assert_eq!(http.get(format!("{}{path}", served.root())).send().await.unwrap().status(), 200, "{path}");
    }
}
