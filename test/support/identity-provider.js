import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import Provider from 'oidc-provider';

export const CLIENT = { clientId: 'bridge', clientSecret: 'the secret of the: client' };

/**
 * A real OpenID provider on loopback. `people` has each login's claims. Its own pages load a font from elsewhere, so it gets a
 * plain form. It answers once `serve` has told it the console's address.
 */
export async function startProvider(t, people) {
  const server = createServer().listen(0, '127.0.0.1');
  t.teardown(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const key = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' });

  function serve(consoleUrl, settings) {
    const provider = new Provider(issuer, {
      clients: [{ client_id: CLIENT.clientId, client_secret: CLIENT.clientSecret, redirect_uris: [`${consoleUrl}/`] }],
      jwks: { keys: [key] },
      cookies: { keys: ['the-key-of-the-cookies'] },
      claims: { profile: ['preferred_username', 'groups', 'realm_access'], email: ['email'] },
      features: { devInteractions: { enabled: false } },
      pkce: { required: () => true },
      ttl: { Interaction: 600, Session: 600, Grant: 600, AccessToken: 600, IdToken: 600 },
      findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId, ...people[accountId] }) }),
      ...settings,
    });
    const answer = provider.callback();
    server.removeAllListeners('request').on('request', async (request, response) => {
      if (!request.url.startsWith('/interaction/')) return answer(request, response);
      if (request.method === 'GET')
        return response
          .setHeader('content-type', 'text/html')
          .end('<form method="post"><input name="login" aria-label="Login"></form>');
      const accountId = new URLSearchParams(await text(request)).get('login');
      if (!people[accountId]) return provider.interactionFinished(request, response, { error: 'access_denied' });
      const grant = new provider.Grant({ accountId, clientId: CLIENT.clientId });
      grant.addOIDCScope('openid profile email');
      return provider.interactionFinished(request, response, {
        login: { accountId },
        consent: { grantId: await grant.save() },
      });
    });
  }
  const hangUp = () => server.removeAllListeners('request').on('request', ({ socket }) => socket.destroy());
  return { issuer, serve, hangUp };
}
