//! An agent wants to be paid. A person approves, and the application's own wallet pays.
//!
//! ```text
//! Pay 1000 of USDC on base-sepolia to 0xAgent
//! echo: the forecast
//! ```

use a2ax::{
    BoxError, Fleet, StreamExt,
    axum::{
        self,
        extract::Request,
        middleware::{self, Next},
        response::{IntoResponse, Response},
    },
    http::StatusCode,
    serde_json::json,
    server::{Auth, Server},
    testkit::Script,
    x402::Challenge,
};

/// Stands in for x402 middleware. It checks no signature.
async fn paywall(request: Request, next: Next) -> Response {
    if request.method() == "GET" || request.headers().contains_key("x-payment") {
        return next.run(request).await;
    }
    let challenge = json!({
        "x402Version": 1,
        "accepts": [{
            "scheme": "exact",
            "network": "base-sepolia",
            "maxAmountRequired": "1000",
            "asset": "USDC",
            "payTo": "0xAgent",
        }],
    });
    (StatusCode::PAYMENT_REQUIRED, challenge.to_string()).into_response()
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let server = Server::builder(Script::echo(), Auth::anonymous()).build()?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?.to_string();
    let app = server.router().layer(middleware::from_fn(paywall));
    tokio::spawn(axum::serve(listener, app).into_future());

    // a2ax holds no keys. A real wallet would sign `challenge.json` here.
    let wallet = async |challenge: Challenge| Ok(Some(format!("signed-for-{}", challenge.offers[0].amount)));
    let fleet = Fleet::builder().agent("weather", &address).payments(wallet).build()?;

    // `send` waits for the payment, so the person has to approve it meanwhile.
    let person = async {
        let prompt = fleet.approvals().prompts().next().await.ok_or("closed")??;
        println!("{}", prompt.question);
        fleet.approvals().pay(&prompt.id, "ada").await?;
        Ok::<(), BoxError>(())
    };
    let (sent, paid) = tokio::join!(fleet.send("weather", "the forecast"), person);
    paid?;
    println!("{}", sent?.answer().await?);
    Ok(())
}
