// The tags that a careful programmer would write for the blog: none is missing, and none is wider than a read needs.
const shown = (articles) => articles.flatMap(({ id, author }) => [`article:${id}`, `author:${author.id}`]);

/** From a read's argument and result. */
export const tagsOfRead = {
  article: (slug, found) => [`slug:${slug}`, ...(found ? [...shown([found]), `comments:${found.id}`] : [])],
  page: (_page, articles) => ['articles', ...shown(articles)],
  articlesOf: (authorId, articles) => [`articles-of:${authorId}`, ...articles.map(({ id }) => `article:${id}`)],
  // Its query doesn't say whom the reader subscribes to, so any new article may belong in it.
  feed: (readerId, articles) => ['articles', `subscriptions:${readerId}`, ...shown(articles)],
  articleCount: () => ['articles'],
  commentCount: (articleId) => [`comments:${articleId}`],
};

export const tagsOfWrite = {
  addComment: ({ articleId }) => [`comments:${articleId}`],
  deleteComment: ({ articleId }) => [`comments:${articleId}`],
  editArticle: ({ id }) => [`article:${id}`],
  publish: ({ slug, authorId }) => ['articles', `articles-of:${authorId}`, `slug:${slug}`],
  signUp: () => [],
  rename: ({ id }) => [`author:${id}`],
  subscribe: ({ readerId }) => [`subscriptions:${readerId}`],
};
