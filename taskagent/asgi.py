import os
import warnings

from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application

from taskagent.body_limit import BodyLimit

# WhiteNoise reads its few small files synchronously, which is fine.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "taskagent.settings")
http = BodyLimit(get_asgi_application())

from taskagent.pages import socket  # noqa: E402  It needs the apps loaded.

application = ProtocolTypeRouter({"http": http, "websocket": socket.application})
