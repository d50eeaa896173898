/** A refusal by the hub, or a failure to reach it. */
export class HubError extends Error {
  override readonly name = 'HubError';
  /** Whether the reply was not the hub's own but a proxy's, in which case the hub may still have acted. */
  isFromProxy = false;

  constructor(
    message: string,
    /** The HTTP status. Undefined if no reply came, in which case the hub may still have acted. */
    readonly status?: number,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  static async of(response: Response): Promise<HubError> {
    const body = (await response.json().catch(() => null)) as { error?: { message?: unknown } } | null;
    const said = body?.error?.message;
    if (typeof said === 'string') return new HubError(said, response.status);
    const error = new HubError(`the hub answered HTTP ${response.status}`, response.status);
    error.isFromProxy = true;
    return error;
  }
}
