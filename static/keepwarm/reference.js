{
  const domNode = document.getElementById("reference");
  SwaggerUIBundle({
    domNode,
    url: domNode.dataset.schema,
    validatorUrl: null, // or it would show the schema to a site on the internet
    defaultModelsExpandDepth: -1,
    requestInterceptor(request) {
      if (request.method && request.method !== "GET") request.headers["X-CSRFToken"] = domNode.dataset.csrf;
      return request;
    },
  });
}
